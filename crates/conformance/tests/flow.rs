//! A wrong [`Flow`] would hide an undefined value, so each operation is held to what its flow promises.

use warpcheck_alu::{Flow, Operation};
use warpcheck_conformance::forms::{self, Form};
use warpcheck_conformance::operands::{Random, Sample, samples};
use warpcheck_ptx::Type;

#[test]
fn a_changed_bit_reaches_no_further_than_the_flow_says() {
    let mut random = Random(1);
    for form in forms::all() {
        for operation in form.outputs().iter().filter(|operation| operation.flow != Flow::Arithmetic) {
            for sample in samples(&form).into_iter().take(200) {
                check(&form, operation, sample, &mut random);
            }
        }
    }
}

fn check(form: &Form, operation: &Operation, mut sample: Sample, random: &mut Random) {
    let types = &form.semantics.inputs[..if form.table.is_some() { 3 } else { form.semantics.inputs.len() }];
    let position = random.bits() as usize % types.len();
    let bit: u64 = if types[position] == Type::Pred {
        0xffff_ffff
    } else {
        1 << (random.bits() % u64::from(types[position].bits()))
    };
    for (value, _) in sample.iter_mut().zip(types).filter(|(_, ty)| **ty == Type::Pred) {
        *value *= 0xffff_ffff;
    }
    let may_change = match operation.flow {
        Flow::Carry => bit | bit.wrapping_neg(),
        Flow::And => bit & sample[1 - position],
        Flow::Or => bit & !sample[1 - position],
        Flow::Bitwise => bit,
        Flow::Halves => [0xffff, 0xffff_0000].into_iter().filter(|half| half & bit != 0).sum(),
        Flow::Rearrange { data } if data >> position & 1 != 0 => operation.scalar(std::array::from_fn(|index| {
            if index == position {
                bit
            } else if data >> index & 1 != 0 {
                0
            } else {
                sample[index]
            }
        })),
        Flow::Rearrange { .. } | Flow::Arithmetic => return,
    };
    let before = operation.scalar(sample);
    sample[position] ^= bit;
    assert_eq!((before ^ operation.scalar(sample)) & !may_change, 0, "{}: {sample:x?}, bit {bit:x}", form.name());
}
