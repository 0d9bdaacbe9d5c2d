//! Where undefined values start, and the uses of them that are faults.

use warpcheck_alu::Mask;

use crate::ir::Source;
use crate::schedule::{Machine, Step};
use crate::values::{Stain, Taint};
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
}
