//! Runs a generated kernel with every check, and collects all that must not depend on how it was run.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use warpcheck_checks::kernel::{KernelChecks, RaceLimits};
use warpcheck_engine::memory::{Buffer, ByteState, MemoryKind, Origin};
use warpcheck_engine::{
    Access, AccessKind, BlockObserver, DeviceState, Launch, LaunchConfig, Limits, Observer, Outcome, Probe, Program,
    Tally, Target,
};
use warpcheck_report::{Place, Record, Reporter, Sink, Skip};

pub const BLOCKS: u32 = 24;

/// A device with a kernel's input and output.
pub struct Rig {
    device: Arc<DeviceState>,
    pub input: Arc<Buffer>,
    output: Arc<Buffer>,
}

/// What is launched, and whether its instructions are counted, which rules gangs out.
#[derive(Debug)]
pub struct Job {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub is_counted: bool,
}

pub struct Results {
    pub findings: BTreeSet<String>,
    pub bytes: Vec<u8>,
    pub states: Vec<(std::ops::Range<u64>, ByteState)>,
    pub tally: Tally,
}

impl Rig {
    pub fn new(bytes: u32) -> Self {
        let device = DeviceState::new(Limits::default()).unwrap();
        let [input, output] =
            [(); 2].map(|()| device.memory.allocate(bytes.into(), MemoryKind::Device, Origin::default()).unwrap());
        Self { device, input, output }
    }

    /// Launches the kernel twice, with another number each time. It also counts the shared stores that observers see.
    pub fn run(&self, ptx: &str, job: &Job, is_plain: bool) -> (Results, u64) {
        let Self { device, input, output } = self;
        let program = Program::link(vec![Arc::new(warpcheck_ptx::parse(ptx).unwrap())], device).unwrap();
        let (kernel, findings) = (program.kernel("generated").unwrap(), Findings::default());
        let (stores, all) = (Stores { count: Arc::default(), wants_reads: is_plain }, 0..output.allocation.len);
        output.fill(all.clone(), &[0]);
        for number in [3, 6] {
            let parameters = [input.allocation.base, output.allocation.base, number].map(u64::to_le_bytes);
            let config = LaunchConfig { grid: job.grid, ..LaunchConfig::plain(1, job.block, parameters.concat(), 0) };
            let (place, reporter) = (Place::Device(Vec::new()), Arc::new(Reporter::new(Box::new(findings.clone()))));
            let limits = (Skip::default(), RaceLimits::default());
            let checks = KernelChecks::new(device, kernel.clone(), &config, place, limits, reporter, Arc::default());
            let mut launch =
                Launch::new(device.clone(), kernel.clone(), config, vec![checks, Arc::new(stores.clone())]);
            if job.is_counted {
                launch.count_instructions();
            }
            if is_plain {
                launch.probe_with(Arc::new(Mutex::new(IdleProbe)));
            }
            assert_eq!(launch.finish_within(1000), Some(Outcome::Completed), "{ptx}");
        }
        let mut bytes = vec![0; all.end as usize];
        output.read(0, &mut bytes);
        let (findings, tally) = (findings.0.lock().clone(), kernel.tally.lock().clone());
        (Results { findings, bytes, states: output.states(all).collect(), tally }, stores.count.load(Relaxed))
    }
}

struct IdleProbe;

impl Probe for IdleProbe {}

#[derive(Clone, Default)]
struct Findings(Arc<Mutex<BTreeSet<String>>>);

impl Sink for Findings {
    fn write(&self, record: Record) {
        if let Record::Finding { finding, .. } = record {
            self.0.lock().insert(format!("{finding:?}"));
        }
    }
}

/// Counts stores to shared memory. If it wants reads, those cannot take a shortcut either.
#[derive(Clone)]
struct Stores {
    count: Arc<AtomicU64>,
    wants_reads: bool,
}

impl Observer for Stores {
    fn watch_blocks(self: Arc<Self>) -> Box<dyn BlockObserver> {
        Box::new(Self::clone(&self))
    }
}

impl BlockObserver for Stores {
    fn access(&mut self, access: &Access<'_>) {
        if let (Target::Shared(_), AccessKind::Write) = (access.target, access.kind) {
            self.count.fetch_add(1, Relaxed);
        }
    }

    fn may_clear_gangs(&self) -> bool {
        true
    }

    fn ignores_plain_reads(&mut self, _: Target<'_>, _: bool) -> bool {
        !self.wants_reads
    }
}
