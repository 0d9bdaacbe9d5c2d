//! Weak accesses of one element that no observer wants, through indices with no pattern.
//!
//! Nobody needs their extent, so each index is checked against the instruction's latest object as it is used. If that
//! fails, the access is made again in the usual way.

use std::convert::identity;

use warpcheck_alu::{Lane, Mask, vectorised};

use super::extent::MemoryObject;
use super::locate::Indexed;
use crate::interpret::block::Block;
use crate::interpret::caches::KernelCaches;
use crate::interpret::interpreter::Interpreter;
use crate::ir::{Memory, Slot, Source, is_wide};

impl Interpreter<'_> {
    /// Says whether it has made the load.
    #[inline(always)]
    pub(super) fn load_scattered(&mut self, lanes: &Mask, memory: &Memory, at: &Indexed, output: Slot) -> bool {
        match self.scattered_index(at) {
            Some(index) if is_wide(index) => load::<u64>(self, lanes, memory, at, index, output).is_some(),
            Some(index) => load::<u32>(self, lanes, memory, at, index, output).is_some(),
            None => false,
        }
    }

    /// Says whether it has made the store, which it does only to words of local memory.
    #[inline(always)]
    pub(super) fn store_scattered(&mut self, lanes: &Mask, memory: &Memory, at: &Indexed, value: Source) -> bool {
        match self.scattered_index(at) {
            _ if memory.size != 4 || self.block.registers.has_undefined(value) => false,
            Some(index) if is_wide(index) => store::<u64>(self, lanes, memory, at, index, value).is_some(),
            Some(index) => store::<u32>(self, lanes, memory, at, index, value).is_some(),
            None => false,
        }
    }

    #[inline(always)]
    fn scattered_index(&self, at: &Indexed) -> Option<Slot> {
        at.index.slot().filter(|&index| self.block.registers.is_plain_rows(index))
    }
}

vectorised! {
    fn load[I: Lane](interpreter: &mut Interpreter<'_>, lanes: &Mask, memory: &Memory, at: &Indexed, index: Slot, output: Slot) -> Option<()> {
        let (block, KernelCaches { accesses, local_objects, patterns, .. }) = (&mut *interpreter.block, &mut *interpreter.caches);
        let accesses = accesses.as_mut().filter(|accesses| !accesses.may_recur(memory, lanes))?;
        let (object, indexing) = accesses.indexing::<I>(memory, at, local_objects, block)?;
        let Block { registers, shared, local, .. } = block;
        let (indices, into) = registers.rows_and_scratch(index, memory.size == 8);
        let indices = bytemuck::cast_slice::<_, I>(indices);
        let is_loaded = match object {
            MemoryObject::Local(_) => local.gather(indexing, indices, lanes, identity, bytemuck::cast_slice_mut(into)),
            _ => indexing.gather(object.defined_region(shared)?, indices, lanes, into, LEVEL),
        };
        is_loaded.then_some(())?;
        registers.commit(output, lanes, patterns);
        Some(())
    }
}

vectorised! {
    fn store[I: Lane](interpreter: &mut Interpreter<'_>, lanes: &Mask, memory: &Memory, at: &Indexed, index: Slot, value: Source) -> Option<()> {
        let (block, KernelCaches { accesses, local_objects, patterns, .. }) = (&mut *interpreter.block, &mut *interpreter.caches);
        let (MemoryObject::Local(_), indexing) = accesses.as_mut()?.indexing::<I>(memory, at, local_objects, block)? else { return None };
        let Block { registers, local, .. } = block;
        registers.prepare(0, value, false, patterns);
        let indices = registers.input(1, Source::Register(index)).by_lanes::<I>()?;
        local.scatter(indexing, indices, lanes, identity, registers.input(0, value)).then_some(())
    }
}
