//! Runs a generated kernel with every check, and collects all that must not depend on how it was run.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use warpcheck_checks::kernel::{KernelChecks, RaceLimits};
use warpcheck_engine::memory::{Buffer, ByteState, MemoryKind, Origin};
use warpcheck_engine::{
    Access, AccessKind, BlockObserver, DeviceState, Launch, LaunchConfig, Limits, Observer, Outcome, Probe, Program,
    Synchronisation, Tally, Target,
};
use warpcheck_report::{Kind, Place, Record, Reporter, Sink, Skip};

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

/// How many stores to shared memory and arrivals at mbarriers observers have seen. Shortcuts hide some.
#[derive(Clone, Copy, Default)]
pub struct Seen {
    pub stores: u64,
    pub arrivals: u64,
}

impl Rig {
    pub fn new(bytes: u32) -> Self {
        let device = DeviceState::new(Limits::default()).unwrap();
        let [input, output] =
            [(); 2].map(|()| device.memory.allocate(bytes.into(), MemoryKind::Device, Origin::default()).unwrap());
        Self { device, input, output }
    }

    /// Launches the kernel twice, with another number each time.
    pub fn run(&self, ptx: &str, job: &Job, is_plain: bool) -> (Results, Seen) {
        let Self { device, input, output } = self;
        let program = Program::link(vec![Arc::new(warpcheck_ptx::parse(ptx).unwrap())], device).unwrap();
        let (kernel, findings) =
            (program.kernel("generated").unwrap(), Findings { all: Arc::default(), names_threads: job.is_counted });
        let (counter, all) = (Counter { seen: Arc::default(), wants_reads: is_plain }, 0..output.allocation.len);
        output.fill(all.clone(), &[0]);
        for number in [3, 6] {
            let parameters = [input.allocation.base, output.allocation.base, number].map(u64::to_le_bytes);
            let config = LaunchConfig { grid: job.grid, ..LaunchConfig::plain(1, job.block, parameters.concat(), 0) };
            let (place, reporter) = (Place::Device(Vec::new()), Arc::new(Reporter::new(Box::new(findings.clone()))));
            let limits = (Skip::default(), RaceLimits::default());
            let checks = KernelChecks::new(device, kernel.clone(), &config, place, limits, reporter, Arc::default());
            let mut launch =
                Launch::new(device.clone(), kernel.clone(), config, vec![checks, Arc::new(counter.clone())]);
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
        let (findings, tally) = (findings.all.lock().clone(), kernel.tally.lock().clone());
        let seen = *counter.seen.lock();
        (Results { findings, bytes, states: output.states(all).collect(), tally }, seen)
    }
}

struct IdleProbe;

impl Probe for IdleProbe {}

#[derive(Clone)]
struct Findings {
    all: Arc<Mutex<BTreeSet<String>>>,
    /// Many pairs of threads make one race. Which is named depends on the form of the history, which a gang can change.
    names_threads: bool,
}

impl Sink for Findings {
    fn write(&self, record: Record) {
        let Record::Finding { mut finding, .. } = record else { return };
        if finding.kind == Kind::DataRace && !self.names_threads {
            finding.related.iter_mut().chain([&mut finding.primary]).for_each(|label| label.text.clear());
            (finding.notes, finding.pictures) = Default::default();
        }
        self.all.lock().insert(format!("{finding:?}"));
    }
}

/// If it wants reads, those cannot take a shortcut either.
#[derive(Clone)]
struct Counter {
    seen: Arc<Mutex<Seen>>,
    wants_reads: bool,
}

impl Observer for Counter {
    fn watch_blocks(self: Arc<Self>) -> Box<dyn BlockObserver> {
        Box::new(Self::clone(&self))
    }
}

impl BlockObserver for Counter {
    fn access(&mut self, access: &Access<'_>) {
        if let (Target::Shared(_), AccessKind::Write) = (access.target, access.kind) {
            self.seen.lock().stores += 1;
        }
    }

    fn synchronise(&mut self, event: &Synchronisation<'_>) {
        self.seen.lock().arrivals += u64::from(matches!(event, Synchronisation::Arrive { .. }));
    }

    fn may_clear_gangs(&self) -> bool {
        true
    }

    fn ignores_plain_reads(&mut self, _: Target<'_>, _: bool) -> bool {
        !self.wants_reads
    }
}
