//! Where undefined values start, and the uses of them that are faults.

use warpcheck_alu::Mask;

use super::address::Part;
use super::bad_access::object_at;
use super::extent::Home;
use crate::ir::Source;
use crate::memory::ByteState;
use crate::schedule::{Machine, Step};
use crate::values::{Stain, Taint, UNWRITTEN, WRITTEN};
use crate::{FaultKind, Site, SourceKind, UndefinedUse};

impl Machine<'_> {
    #[inline]
    pub fn undefine(&mut self, step: Step<'_>) {
        for &output in &step.instruction.outputs {
            let cause = self.learned.causes.intern(step.site, SourceKind::UnsetRegister, 0, || None);
            self.set_uniform(step, output, 0);
            self.block.registers.add_taint(output, Some(Taint::uniform(step.lanes, Stain::new(cause))));
        }
    }

    /// Reports the lanes in which `source` is undefined. Returns those together with the excused ones.
    #[inline(always)]
    pub fn require_defined(
        &mut self,
        site: Site,
        lanes: &Mask,
        source: Source,
        sink: UndefinedUse,
    ) -> Option<Box<Mask>> {
        let taint = self.block.registers.taint(source, lanes)?.restricted(lanes);
        self.report_stains(site, &taint, sink);
        // The same value would be reported again at each later use.
        self.block.registers.add_taint(source.slot()?, Some(Taint::uniform(&taint.lanes, Stain::EXCUSED)));
        Some(Box::new(taint.lanes))
    }

    /// Raises one fault for each cause.
    #[cold]
    pub fn report_stains(&mut self, site: Site, taint: &Taint, sink: UndefinedUse) {
        let mut rest = taint.lanes;
        while let Some(stain) = rest.first_lane().and_then(|lane| taint.get(lane)) {
            let lanes = rest.filter(|lane| taint.get(lane).is_some_and(|other| other.cause == stain.cause));
            rest.remove_all(&lanes);
            if let Some(source) = self.learned.causes.source(stain) {
                self.fault(site, &lanes, FaultKind::Undefined { sink, source });
            }
        }
    }

    pub fn report_stain(&mut self, site: Site, lane: usize, stain: Stain, sink: UndefinedUse) {
        self.report_stains(site, &Taint::uniform(&Mask::single(lane), stain), sink);
    }

    /// Local memory answers this itself, as it loads.
    #[inline(always)]
    pub(super) fn is_defined(&self, part: &Part<'_>, size: u32) -> bool {
        match part.home {
            Home::Global(buffer) => buffer.gaps().is_none_or(|gaps| gaps.are_defined(&part.footprint(size))),
            Home::Shared(array) => self.block.shared[*array].is_written(&part.footprint(size)),
            Home::Local(_) | Home::Parameters => true,
        }
    }

    /// The stain of `size` bytes that lie `skip` bytes into a lane's access.
    pub(super) fn stain_at(&mut self, site: Site, part: &Part<'_>, lane: usize, skip: u32, size: u32) -> Option<Stain> {
        let offset = part.offset(lane) + u64::from(skip);
        let states = match part.home {
            Home::Global(buffer) => {
                let gaps = buffer.gaps().filter(|gaps| !gaps.is_defined(offset..offset + u64::from(size)))?;
                let state = |byte| match gaps.state(byte) {
                    ByteState::Defined => WRITTEN,
                    ByteState::Undefined => UNWRITTEN,
                    ByteState::Excused => Stain::EXCUSED.byte_state(0),
                };
                (offset..offset + u64::from(size)).rfold(0, |states, byte| states << 8 | u64::from(state(byte)))
            }
            Home::Shared(array) => self.block.shared[*array].states(offset, size),
            Home::Local(_) => self.block.local.states(offset, size, lane),
            Home::Parameters => return None,
        };
        let mut unwritten = None;
        Stain::of_bytes(states, size, || {
            *unwritten.get_or_insert_with(|| {
                let base = if let Home::Local(index) = part.home {
                    self.learned.stack_objects[*index].start.into()
                } else {
                    0
                };
                let mut causes = std::mem::take(&mut self.learned.causes);
                let object = || Some(object_at(self.launch, self.block, self.learned, part.address)?.0);
                let cause = causes.intern(site, SourceKind::Load(part.home.space()), part.address - part.start, object);
                self.learned.causes = causes;
                Stain { offset: i32::try_from(offset - base).ok(), ..Stain::new(cause) }
            })
        })
    }
}
