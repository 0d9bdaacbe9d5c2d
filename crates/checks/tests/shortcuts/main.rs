//! Holds the engine's shortcuts to its plain way of running, on generated kernels.
//!
//! A launch with a probe interprets each instruction by itself, with no gang, no trace and no packed loops. With and
//! without one, the findings, the results and the counts of lines must be the same. Set `WARPCHECK_KERNELS` to try more.

mod orderly;
mod run;
mod unruly;

use fastrand::Rng;
use warpcheck_engine::memory::ByteState;

use run::{BLOCKS, Job, Rig, Seen};

#[test]
fn shortcuts_change_no_finding_and_no_result() {
    let (rig, kernels) = (Rig::new(unruly::BYTES), kernels());
    let (mut faulty, mut traced, mut met) = (0, 0, 0);
    for seed in 0..kernels {
        let mut random = Rng::with_seed(seed);
        let threads = random.choice([16, 32, 64, 70]).unwrap();
        let ptx = unruly::kernel(&mut random, threads);
        let job = Job { grid: [BLOCKS, 1, 1], block: [threads, 1, 1], is_counted: true };
        let (has_findings, [fast, plain]) = compare(&rig, &ptx, &job, &mut random, &[0, 0, 4, 40]);
        faulty += u64::from(has_findings);
        traced += u64::from(fast.stores < plain.stores);
        met += u64::from(fast.arrivals < plain.arrivals);
        compare(&rig, &ptx, &Job { is_counted: false, ..job }, &mut random, &[0, 0, 4, 40]);
    }
    assert!((kernels / 5..kernels * 9 / 10).contains(&faulty), "{faulty} of {kernels} kernels have findings");
    assert!(traced > kernels / 2, "a trace hid stores in only {traced} of {kernels} kernels");
    assert!(met > kernels / 20, "an mbarrier was taken for a barrier in only {met} of {kernels} kernels");
}

#[test]
fn gangs_change_no_finding_and_no_result() {
    let (rig, kernels) = (Rig::new(orderly::BYTES), kernels());
    let (mut faulty, mut ganged) = (0, 0);
    for seed in 0..kernels {
        let mut random = Rng::with_seed(seed);
        let block = random.choice([[1, 1, 1], [7, 1, 1], [4, 4, 1], [32, 1, 1], [11, 3, 1], [8, 8, 1]]).unwrap();
        let grid = random.choice([[BLOCKS, 1, 1], [1, BLOCKS, 1], [6, BLOCKS / 6, 1]]).unwrap();
        let (ptx, job) = (orderly::kernel(&mut random, block[0] * block[1]), Job { grid, block, is_counted: false });
        let (has_findings, [fast, plain]) = compare(&rig, &ptx, &job, &mut random, &[0, 0, 0, 0, 0, 4]);
        faulty += u64::from(has_findings);
        // A trace would have let the first blocks' stores be seen.
        ganged += u64::from(fast.stores == 0 && plain.stores > 0);
    }
    assert!((kernels / 10..kernels / 2).contains(&faulty), "{faulty} of {kernels} kernels have findings");
    assert!(ganged > kernels / 4, "gangs ran all the blocks of only {ganged} of {kernels} kernels");
}

fn kernels() -> u64 {
    std::env::var("WARPCHECK_KERNELS").map_or(150, |count| count.parse().unwrap())
}

/// Says whether the kernel has findings, and what was seen with and without shortcuts.
/// One of `unset` is the number of the input's bytes that have no value.
fn compare(rig: &Rig, ptx: &str, job: &Job, random: &mut Rng, unset: &[u64]) -> (bool, [Seen; 2]) {
    rig.input.write(0, &Vec::from_iter((0..rig.input.allocation.len).map(|_| random.u8(..))));
    // Only a late block reads these, and so meets undefined values that the earlier ones did not.
    let late = u64::from(job.block[0] * job.block[1] * 4 * (BLOCKS - 2));
    rig.input.set_state(late..late + random.choice(unset).unwrap(), ByteState::Undefined);
    let [(fast, fast_seen), (plain, plain_seen)] = [false, true].map(|is_plain| rig.run(ptx, job, is_plain));
    assert_eq!(fast.findings, plain.findings, "{job:?}:\n{ptx}");
    assert_eq!(fast.tally, plain.tally, "{job:?}:\n{ptx}");
    assert_eq!(fast.states, plain.states, "{job:?}:\n{ptx}");
    let difference = fast.bytes.iter().zip(&plain.bytes).position(|(fast, plain)| fast != plain);
    assert_eq!(difference, None, "a byte of the output differs with {job:?}:\n{ptx}");
    (!plain.findings.is_empty(), [fast_seen, plain_seen])
}
