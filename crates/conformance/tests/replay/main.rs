//! Replays the recorded answers through the scalar function and the vector loop of every operation.

mod bounds;

use std::collections::HashMap;
use std::process::Command;

use warpcheck_alu::simd::LEVEL_VARIABLE;
use warpcheck_alu::{Input, Lane, MOST_INPUTS, Mask, Operation, Row};
use warpcheck_conformance::answers::{Answers, digest};
use warpcheck_conformance::forms::{self, Form, register_bits};
use warpcheck_conformance::operands::{Random, Sample, samples};
use warpcheck_ptx::Type;

/// Names another file of answers, such as one recorded with `--all`.
const ANSWERS_VARIABLE: &str = "WARPCHECK_ANSWERS";
const LANES: usize = 1024;

#[test]
fn every_form_agrees_with_the_gpu() {
    let path = std::env::var(ANSWERS_VARIABLE).unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/data/h100.tsv").into());
    let text = std::fs::read_to_string(path).unwrap();
    let recorded = text.lines().map(|line| Answers::parse(line).unwrap());
    let recorded: HashMap<_, _> = recorded.map(|answers| (answers.name.clone(), answers)).collect();
    let mut faults = Vec::new();
    for form in forms::all() {
        let samples = samples(&form);
        for (index, operation) in form.outputs().iter().enumerate() {
            let name = Answers::name(&form, index);
            let outcome = recorded
                .get(&name)
                .ok_or("no answers are recorded".to_owned())
                .and_then(|answers| compare(&form, &samples, &evaluate(&form, operation, &samples)?, answers));
            faults.extend(outcome.err().map(|fault| format!("{name}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{} results differ:\n{}", faults.len(), faults.join("\n"));
}

/// The level is fixed for a process, so this runs the test above in others.
#[test]
fn so_do_the_narrower_instruction_sets() {
    for level in ["avx2", "portable"] {
        let mut test = Command::new(std::env::current_exe().unwrap());
        let output =
            test.args(["--exact", "every_form_agrees_with_the_gpu"]).env(LEVEL_VARIABLE, level).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(text.contains("1 passed"), "{level}: {text}");
    }
}

fn compare(form: &Form, samples: &[Sample], ours: &[u64], answers: &Answers) -> Result<(), String> {
    let differs = |&index: &usize| match (ours[index], answers.first[index]) {
        (ours, gpu) if form.is_approximate() => !bounds::allow(form, &samples[index], ours, gpu),
        (ours, gpu) => ours != gpu,
    };
    let differing: Vec<_> = (0..answers.first.len()).filter(differs).collect();
    let describe = |&index: &usize| {
        let sources = &samples[index][..form.semantics.inputs.len()];
        format!("{sources:x?} gives {:x}, not {:x}", ours[index], answers.first[index])
    };
    if !differing.is_empty() {
        let examples: Vec<_> = differing.iter().take(5).map(describe).collect();
        return Err(format!("{} differ: {}", differing.len(), examples.join("; ")));
    }
    let is_same = form.is_approximate() || digest(ours.iter().copied()) == answers.digest;
    if is_same { Ok(()) } else { Err("the digest differs; record with --all to see where".into()) }
}

/// The results as the GPU's registers would hold them, once both paths agree and keep the contract of a lane.
fn evaluate(form: &Form, operation: &Operation, samples: &[Sample]) -> Result<Vec<u64>, String> {
    let (types, output) = (&form.semantics.inputs, operation.output);
    let mut random = Random(0);
    let mut results = Vec::with_capacity(samples.len());
    for block in samples.chunks(LANES) {
        let mut block = block.to_vec();
        let mut rows = [[Row::default(); LANES / 16]; MOST_INPUTS];
        for (position, &ty) in types.iter().enumerate() {
            for (lane, sample) in block.iter_mut().enumerate() {
                sample[position] = as_lane(ty, sample[position], random.bits());
                match ty.bits() {
                    64 => u64::warps_mut(&mut rows[position])[lane / 32][lane % 32] = sample[position],
                    _ => rows[position][lane / 32].0[lane % 32] = sample[position] as u32,
                }
            }
        }
        let mut written = [Row::default(); LANES / 16];
        let inputs = rows.each_ref().map(|rows| Input::by_lane(rows));
        operation.apply(&mut written, &inputs[..operation.arity()], &Mask::first(LANES));
        for (lane, &sample) in block.iter().enumerate() {
            let (scalar, vector) = (operation.scalar(sample), Input::by_lane(&written).lane(output.bits() == 64, lane));
            if scalar != vector || scalar != extended(output, scalar) {
                return Err(format!("{sample:x?} gives {scalar:x} alone and {vector:x} in a block"));
            }
            results.push(scalar & u64::MAX >> (64 - register_bits(output)));
        }
    }
    Ok(results)
}

/// An operation must ignore what lies above a narrow type.
fn as_lane(ty: Type, value: u64, garbage: u64) -> u64 {
    match ty.bits() {
        1 => value * u64::from(u32::MAX),
        64 => value,
        bits => value | (garbage << bits) & u64::from(u32::MAX),
    }
}

fn extended(ty: Type, value: u64) -> u64 {
    match 32u32.checked_sub(ty.bits()) {
        None => value,
        Some(spare) if ty.is_signed() || ty == Type::Pred => (((value as i32) << spare >> spare) as u32).into(),
        Some(spare) => ((value as u32) << spare >> spare).into(),
    }
}
