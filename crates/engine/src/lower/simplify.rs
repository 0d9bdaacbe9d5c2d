//! Removes the moves that lowering and unoptimised code are full of.
//!
//! Nothing is carried from one basic block to another, so a register that some path leaves unset stays so.

use super::Block;
use crate::ir::{Algebra, Compute, Op, Source, Widening, is_wide};

pub(super) fn simplify(blocks: &mut [Block], registers: usize) {
    coalesce(blocks, registers);
    propagate_copies(blocks, registers);
    remove_unused(blocks, registers);
    fold_scaled_indices(blocks, registers);
    remove_unused(blocks, registers);
    coalesce(blocks, registers);
}

/// Turns `t = f(); r = t` into `r = f()`.
fn coalesce(blocks: &mut [Block], registers: usize) {
    let reads = count_reads(blocks, registers);
    // Positions count through the whole function, so that entries left by other blocks lie before this one's start.
    let (mut last_read, mut last_written) = (vec![0; registers], vec![0; registers]);
    let mut start = 1;
    for block in blocks {
        let mut kept = Block::with_capacity(block.len());
        for instruction in block.drain(..) {
            let position = start + kept.len();
            if let Some(Source::Register(from)) = instruction.copied() {
                let (to, made_at) = (instruction.outputs[0], last_written[from as usize]);
                let is_free = last_read[to as usize] <= made_at && last_written[to as usize] < made_at;
                if made_at >= start && reads[from as usize] == 1 && is_free {
                    kept[made_at - start]
                        .outputs
                        .iter_mut()
                        .filter(|output| **output == from)
                        .for_each(|output| *output = to);
                    last_written[to as usize] = made_at;
                    continue;
                }
            }
            instruction.registers_read().for_each(|register| last_read[register] = position);
            instruction.registers_written().for_each(|register| last_written[register] = position);
            kept.push(instruction);
        }
        start += kept.len();
        *block = kept;
    }
}

fn propagate_copies(blocks: &mut [Block], registers: usize) {
    let mut copies: Vec<Option<Source>> = vec![None; registers];
    let mut last_written = vec![0; registers];
    let mut position = 0;
    for block in blocks {
        let start = position + 1;
        for instruction in block {
            position += 1;
            for input in &mut instruction.inputs {
                let Some(register) = input.slot().map(|slot| slot as usize) else { continue };
                let copied_at = last_written[register];
                let is_current = |from: &Source| from.slot().is_none_or(|from| last_written[from as usize] < copied_at);
                *input = copies[register].filter(|from| copied_at >= start && is_current(from)).unwrap_or(*input);
            }
            for register in instruction.registers_written() {
                (copies[register], last_written[register]) = (instruction.copied(), position);
            }
        }
    }
}

/// Turns `t = i * 4; a = base + t`, which nearly every access starts with, into one multiply-add.
fn fold_scaled_indices(blocks: &mut [Block], registers: usize) {
    let reads = count_reads(blocks, registers);
    let decode = |opcode| warpcheck_alu::decode(opcode, &[]).map(|semantics| semantics.outputs[0]);
    for block in blocks {
        for index in 1..block.len() {
            let [.., scaling, sum] = &mut block[..=index] else { continue };
            let (Op::Compute(first), Op::Compute(second)) = (&scaling.op, &mut sum.op) else { continue };
            let (scaled, Algebra::Add) = (scaling.outputs[0], second.algebra) else { continue };
            let (opcode, widening, factor) = match (first.algebra, scaling.inputs.as_slice()) {
                (Algebra::Multiply(Widening::Signed), &[_, factor]) => ("mad.wide.s32", Widening::Signed, factor),
                (Algebra::Multiply(Widening::Unsigned), &[_, factor]) => ("mad.wide.u32", Widening::Unsigned, factor),
                (Algebra::ShiftLeft, &[_, Source::Constant(bits @ 0..8)]) if !is_wide(scaled) => {
                    ("mad.lo.s32", Widening::None, Source::Constant(1 << bits))
                }
                _ => continue,
            };
            let base = match *sum.inputs {
                [Source::Register(it), base] | [base, Source::Register(it)] if it == scaled => base,
                _ => continue,
            };
            let is_private = reads[scaled as usize] == 1 && !scaling.inputs.contains(&Source::Register(scaled));
            if let Some(operation) = is_private.then(|| decode(opcode)).flatten() {
                let input_bits = [32, 32, second.input_bits[0], 0];
                *second = Compute { operation, algebra: Algebra::Multiply(widening), input_bits, ..*second };
                sum.inputs = [scaling.inputs[0], factor, base].into();
            }
        }
    }
}

fn remove_unused(blocks: &mut [Block], registers: usize) {
    let mut reads = count_reads(blocks, registers);
    for block in blocks.iter_mut().rev() {
        block.reverse();
        block.retain_mut(|instruction| {
            let is_unused = instruction.registers_written().all(|register| reads[register] == 0);
            if is_unused && instruction.op.is_pure() {
                instruction.registers_read().for_each(|register| reads[register] -= 1);
                return false;
            }
            if is_unused && matches!(instruction.op, Op::Atomic(..)) {
                instruction.outputs.clear();
            }
            true
        });
        block.reverse();
    }
}

fn count_reads(blocks: &[Block], registers: usize) -> Vec<u32> {
    let mut reads = vec![0; registers];
    blocks
        .iter()
        .flatten()
        .flat_map(|instruction| instruction.registers_read())
        .for_each(|register| reads[register] += 1);
    reads
}
