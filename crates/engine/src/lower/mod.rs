//! Lowers a kernel, and the functions that it can reach, from PTX to [`crate::ir`].
//!
//! Lowering never fails: what it cannot handle becomes an instruction that refuses by name when it is reached.

mod access_hints;
mod addresses;
mod arithmetic;
mod builder;
mod bulk;
mod calls;
mod clusters;
mod constants;
mod fuse;
mod linker;
mod liveness;
mod loops;
mod matrix;
mod memory;
mod modifiers;
mod moves;
mod operands;
mod order;
mod quiet_reads;
mod simplify;
mod stack;
mod synchronisation;
mod texture;
mod warpgroup;
mod written;

use builder::Builder;
pub(crate) use linker::Linker;
pub(crate) use memory::LONGEST_VECTOR;
pub(crate) use written::Reach;

use crate::ir::{Function, Instruction};
use crate::program::FunctionId;

/// Why an instruction cannot be run.
type Refusal = String;

/// A basic block, which ends with the only instruction in it that jumps. Jumps name blocks until these are ordered.
type Block = Vec<Instruction>;

pub(crate) fn lower_function(linker: &mut Linker<'_>, id: FunctionId) -> Function {
    let module = linker.program.module(id.module).clone();
    let source = &module.functions[id.index];
    let (mut blocks, frame, registers) = Builder::translate(linker, id.module, source);
    simplify::simplify(&mut blocks, registers);
    let (mut code, mut loops) = order::arrange(blocks);
    loops::find_state(&code, &mut loops);
    access_hints::annotate(&mut code, &loops, registers, linker);
    if source.is_kernel {
        quiet_reads::mark(&mut code);
        linker.reach = written::trace(&code, registers);
    }
    let (live, slots) = liveness::assign_slots(&mut code, &mut loops, registers);
    linker.constants.resolve_operands(&mut code);
    Function {
        module: module.clone(),
        index: id.index,
        code,
        live,
        slots,
        loops,
        stack_objects: frame.objects,
        frame_bytes: frame.bytes,
        allocates: frame.allocated.is_some(),
    }
}
