//! Pairs the k-th snapshots of each name, judges them in the GPU's order, and reports.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use warpcheck_engine::Device;
use warpcheck_report::{Finding, Kind, Level, Reporter};

use crate::judge::{Experience, Judge, Tolerance};
use crate::replay::Journal;
use crate::snapshot::{Pair, Snapshot};
use crate::words;

pub struct Pairing {
    judge: Judge,
    reporter: Arc<Reporter>,
    series: BTreeMap<String, Series>,
    /// The GPU's snapshots that have not been judged. Replays only go forward, so they are taken in order.
    waiting: VecDeque<(String, Snapshot)>,
    /// The addresses of each reported mismatch, and its name.
    spoilt: Vec<(Range<u64>, String)>,
}

#[derive(Default)]
struct Series {
    references: VecDeque<Snapshot>,
    paired: u64,
    experience: Experience,
    /// The mismatch under which later differences are counted.
    mismatch: Option<(String, Finding)>,
    /// It waits for the end, since a mismatch would make it beside the point.
    rounding: Option<Finding>,
}

impl Pairing {
    pub fn new(device: Arc<Device>, reporter: Arc<Reporter>) -> Self {
        Self {
            judge: Judge::new(device),
            reporter,
            series: BTreeMap::new(),
            waiting: VecDeque::new(),
            spoilt: Vec::new(),
        }
    }

    pub fn set_tolerance(&mut self, name: &str, tolerance: Tolerance) {
        self.series.entry(name.to_owned()).or_default().experience.tolerance = Some(tolerance);
    }

    pub fn add_reference(&mut self, name: &str, snapshot: Snapshot) {
        self.series.entry(name.to_owned()).or_default().references.push_back(snapshot);
    }

    pub fn add_result(&mut self, name: &str, snapshot: Snapshot) {
        self.waiting.push_back((name.to_owned(), snapshot));
    }

    pub fn judge_what_is_paired(&mut self, journal: &Journal) -> io::Result<()> {
        let is_paired = |series: &BTreeMap<String, Series>, name: &str| {
            series.get(name).is_some_and(|it| !it.references.is_empty())
        };
        while let Some((name, gpu)) = self.waiting.pop_front() {
            if !is_paired(&self.series, &name) {
                self.waiting.push_front((name, gpu));
                break;
            }
            self.judge_pair(journal, &name, &gpu)?;
        }
        Ok(())
    }

    /// After a failed launch, snapshots are missing as a matter of course.
    pub fn finish(&mut self, journal: &Journal, has_failed: bool) -> io::Result<()> {
        let mut lonely: BTreeMap<String, Vec<Snapshot>> = BTreeMap::new();
        loop {
            self.judge_what_is_paired(journal)?;
            let Some((name, gpu)) = self.waiting.pop_front() else { break };
            self.series.entry(name.clone()).or_default();
            lonely.entry(name).or_default().push(gpu);
        }
        let names: Vec<_> = self.series.keys().cloned().collect();
        for (name, series) in std::mem::take(&mut self.series) {
            let results = lonely.remove(&name).unwrap_or_default();
            let (first, is_reference) = (results.first().or(series.references.front()), results.is_empty());
            if let Some(first) = first.filter(|_| !has_failed) {
                let count = (results.len() + series.references.len()) as u64;
                let describe = || words::without_partner(&name, first, is_reference, series.paired, count, &names);
                self.reporter.raise((Kind::Mismatch, &name, "alone"), 1, describe);
            }
            if let Some(note) = series.rounding.filter(|_| series.mismatch.is_none()) {
                self.reporter.raise((Kind::Rounding, &name), 1, || note);
            }
        }
        Ok(())
    }

    fn judge_pair(&mut self, journal: &Journal, name: &str, gpu: &Snapshot) -> io::Result<()> {
        let Some(series) = self.series.get_mut(name) else { return Ok(()) };
        let Some(cpu) = series.references.pop_front() else { return Ok(()) };
        series.paired += 1;
        let (gpu_bytes, cpu_bytes) = (gpu.bytes.bytes()?, cpu.bytes.bytes()?);
        let pair = Pair { name, number: series.paired, gpu, cpu: &cpu, gpu_bytes: &gpu_bytes, cpu_bytes: &cpu_bytes };
        if gpu.shape != cpu.shape {
            self.reporter.raise((Kind::Mismatch, name, "unlike"), 1, || words::unlike(&pair));
            return Ok(());
        }
        if series.mismatch.is_none() {
            let Some(verdict) = self.judge.judge(journal, &pair, &mut series.experience) else { return Ok(()) };
            let cone = verdict.cone(pair.ty());
            let finding = words::difference(journal, &pair, &verdict, cone.as_ref());
            if finding.level != Level::Error {
                series.rounding = Some(finding);
                return Ok(());
            }
            let earlier =
                self.spoilt.iter().find(|(addresses, _)| cone.as_ref().is_some_and(|cone| cone.loads_from(addresses)));
            let counted_under = earlier.map_or(name, |(_, earlier)| earlier).to_owned();
            if let Some(source) = gpu.source {
                let [first, last] =
                    [verdict.differing.first(), verdict.differing.last()].map(|it| it.copied().unwrap_or(0));
                self.spoilt.push((
                    source.address + pair.offset(first)..source.address + pair.offset(last + 1),
                    counted_under.clone(),
                ));
            }
            series.mismatch = Some((counted_under, finding));
        } else if gpu_bytes == cpu_bytes {
            return Ok(());
        }
        if let Some((counted_under, finding)) = &series.mismatch {
            self.reporter.raise((Kind::Mismatch, counted_under), 1, || finding.clone());
        }
        Ok(())
    }
}
