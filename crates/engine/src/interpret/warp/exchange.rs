//! Operations among the lanes of a warp.
//!
//! Lanes leave their operands, and take their results once every live lane in their mask has come with the same
//! operation. The lanes need not be at the same instruction.

use warpcheck_alu::{Mask, set_bits};

use super::table::{Route, WarpTable, shuffle_width};
use crate::events::{FaultKind, SourceKind, Synchronisation, UndefinedUse};
use crate::interpret::block::{Group, GroupState};
use crate::interpret::interpreter::{Interpreter, Next};
use crate::ir::{Instruction, Misuse, Shuffle, Site, WarpOp, is_wide};
use crate::values::{UndefinedBits, UndefinedLanes};

/// The state of a block's warp operations.
#[derive(Default)]
pub(crate) struct Exchange {
    /// By warp, once the block has needed them.
    pub(super) tables: Vec<WarpTable>,
    /// By mode, distance and bounds.
    pub(super) routes: Vec<((Shuffle, u32, u32), Route)>,
}

impl Interpreter<'_> {
    #[inline(always)]
    pub fn warp_operation(&mut self, group: &mut Group, instruction: &Instruction, op: WarpOp) -> Next {
        if self.is_of_whole_warps(&group.lanes, instruction, op) {
            self.run_for_whole_warps(&group.lanes, instruction, op);
            group.frame.pc += 1;
            return Next::Run;
        }
        self.exchange_by_tables(group, instruction, op)
    }

    #[inline(always)]
    pub(super) fn announce_exchange(&mut self, lanes: &Mask) {
        if self.kernel.has_fences {
            self.block.announce(&Synchronisation::Exchange(lanes));
        }
    }

    #[inline(never)]
    fn exchange_by_tables(&mut self, group: &mut Group, instruction: &Instruction, op: WarpOp) -> Next {
        if let (WarpOp::Shuffle(_), Some(&bounds)) = (op, instruction.inputs.get(3))
            && let Some(width) = self.block.registers.uniform(bounds).map(shuffle_width)
            && !width.is_power_of_two()
        {
            self.fault(group.frame.site(), &group.lanes, FaultKind::Misuse(Misuse::ShuffleWidth(width)));
        }
        self.leave_operands(group.frame.site(), &group.lanes, instruction, op);
        let has_woken = self.settle_exchanges(group.lanes.warp_bits());
        let mut unserved = Mask::EMPTY;
        group.lanes.warps().for_each(|warp| {
            unserved.set_word(warp, group.lanes.word(warp) & self.block.exchange.tables[warp].waiting)
        });
        if !unserved.is_empty() {
            let behind = Group { state: GroupState::AtWarpOperation, ..group.split_off(&unserved) };
            self.block.groups.leave_behind(behind, &self.kernel.functions, &mut self.block.registers);
        }
        // Woken lanes may be at this very instruction, so then all take their results after a switch.
        if has_woken || group.lanes.is_empty() {
            return Next::Switch;
        }
        self.take_results(&group.lanes, instruction);
        group.frame.pc += 1;
        Next::Run
    }

    /// Serves every set of lanes in these warps that is complete, and says whether that woke parked lanes.
    pub fn settle_exchanges(&mut self, warps: u32) -> bool {
        let mut served = Mask::EMPTY;
        for warp in set_bits(if self.block.exchange.tables.is_empty() { 0 } else { warps }) {
            let mut unseen = self.block.exchange.tables[warp].waiting;
            while let Some(first) = set_bits(unseen).next() {
                let table = &self.block.exchange.tables[warp];
                let (needed, present) = (table.operands[0][first] & self.block.live.word(warp), table.partners(first));
                unseen &= !present;
                if needed & !present == 0 {
                    self.serve(warp, present);
                    served.set_word(warp, served.word(warp) | present);
                }
            }
        }
        self.block.groups.change_state(&served, |state| matches!(state, GroupState::AtWarpOperation), GroupState::Ready)
    }

    /// When nothing can run, reports lanes whose partners wait elsewhere, and lets them go on. Says whether it did.
    pub fn abandon_exchanges(&mut self) -> bool {
        let mut tables = self.block.exchange.tables.iter().enumerate();
        let Some((warp, first)) = tables.find_map(|(warp, table)| Some((warp, set_bits(table.waiting).next()?))) else {
            return false;
        };
        let table = &mut self.block.exchange.tables[warp];
        let (mask, site, present) = (table.operands[0][first], table.sites[first], table.partners(first));
        let other_lane = warp * 32 + (mask & self.block.live.word(warp) & !present).trailing_zeros() as usize % 32;
        let other_site =
            self.block.groups.iter().find(|group| group.lanes.contains(other_lane)).map_or(site, Group::site);
        let lanes = self.give_up(site, warp, present, FaultKind::MaskNeverArrives { mask, other_site, other_lane });
        self.block.groups.change_state(&lanes, |_| true, GroupState::Ready)
    }

    fn leave_operands(&mut self, site: Site, lanes: &Mask, instruction: &Instruction, op: WarpOp) {
        let sources = instruction.inputs.as_slice();
        let is_value_wide = op == WarpOp::Match && sources[1].slot().is_some_and(is_wide);
        let unsure = self.require_defined(site, lanes, sources[0], UndefinedUse::Control);
        for (position, &source) in sources.iter().enumerate() {
            self.block.registers.prepare(position, source, position == 1 && is_value_wide, &self.caches.patterns);
        }
        if self.block.exchange.tables.is_empty() {
            self.block.exchange.tables.resize(self.launch.config.threads().div_ceil(32), WarpTable::new());
        }
        let has_undefined =
            sources[1..].iter().any(|&source| self.block.registers.undefined_lanes(source, lanes).is_some());
        for warp in lanes.warps() {
            let (table, registers) = (&mut self.block.exchange.tables[warp], &self.block.registers);
            let fresh = lanes.word(warp) & !table.waiting & !table.served;
            let inputs = sources.iter().enumerate().map(|(position, &source)| registers.input(position, source));
            table.leave(warp, fresh, (op, site), inputs, is_value_wide);
            for lane in set_bits(if has_undefined { fresh } else { 0 }) {
                let undefined = |input: usize| registers.undefined_bits(*sources.get(input)?, warp * 32 + lane);
                // A lane that does not know where to read makes its own value undefined, which is near enough.
                let steering = undefined(2).into_iter().chain(undefined(3)).map(UndefinedBits::computed);
                if let Some(undefined) = undefined(1).into_iter().chain(steering).reduce(UndefinedBits::join) {
                    (table.undefined_bits[lane], table.affected) = (undefined, table.affected | 1 << lane);
                }
            }
            let unsure = unsure.as_ref().map_or(0, |unsure| fresh & unsure.word(warp));
            table.excuse(unsure);
            if registers.uniform(sources[0]).is_none_or(|members| fresh & !(members as u32) != 0) {
                self.check_masks(site, warp, fresh & !unsure);
            }
        }
    }

    fn check_masks(&mut self, site: Site, warp: usize, fresh: u32) {
        let table = &self.block.exchange.tables[warp];
        let masks = &table.operands[0];
        let outsiders =
            set_bits(fresh).filter(|&lane| masks[lane] >> lane & 1 == 0).fold(0, |bits, lane| bits | 1 << lane);
        if let Some(first) = set_bits(outsiders).next() {
            self.give_up(site, warp, outsiders, FaultKind::NotInMask { mask: masks[first] });
            return;
        }
        let mut unseen = fresh;
        while let Some(lane) = set_bits(unseen).next() {
            let partners = table.partners(lane);
            if let Some(other) = set_bits(masks[lane] & fresh & !partners).next() {
                let kind = FaultKind::MasksDiffer {
                    mask: masks[lane],
                    other_mask: masks[other],
                    other_lane: warp * 32 + other,
                };
                self.give_up(site, warp, unseen, kind);
                return;
            }
            unseen &= !partners;
        }
    }

    /// Reports a wrong mask, and serves the lanes with results that raise nothing more.
    #[cold]
    fn give_up(&mut self, site: Site, warp: usize, bits: u32, kind: FaultKind) -> Mask {
        self.block.exchange.tables[warp].excuse(bits);
        let mut lanes = Mask::EMPTY;
        lanes.set_word(warp, bits);
        self.fault(site, &lanes, kind);
        self.block.announce(&Synchronisation::Warp { lanes: &lanes, is_whole: false });
        lanes
    }

    fn serve(&mut self, warp: usize, present: u32) {
        let table = &mut self.block.exchange.tables[warp];
        let first = present.trailing_zeros() as usize % 32;
        let (op, site) = (table.ops[first], table.sites[first]);
        (table.waiting, table.served) = (table.waiting & !present, table.served | present);
        let mut lanes = Mask::EMPTY;
        lanes.set_word(warp, present);
        match op {
            WarpOp::Sync => {
                let is_whole = self.block.live.word(warp) & !present == 0;
                return self.block.announce(&Synchronisation::Warp { lanes: &lanes, is_whole });
            }
            WarpOp::Shuffle(mode) => table.shuffle(mode, present, || {
                UndefinedBits::new(self.caches.causes.intern(site, SourceKind::AbsentLane, 0, || None))
            }),
            _ => table.combine(op, present),
        }
        self.announce_exchange(&lanes);
    }

    fn take_results(&mut self, lanes: &Mask, instruction: &Instruction) {
        let (registers, tables) = (&mut self.block.registers, &mut self.block.exchange.tables);
        for (index, &output) in instruction.outputs.iter().enumerate() {
            let mut rows = registers.blank(false);
            lanes.warps().for_each(|warp| rows[warp].0 = tables[warp].results[index]);
            registers.set_rows(output, rows, lanes, &self.caches.patterns);
            let mut shadow = None;
            for warp in lanes.warps().filter(|_| index == 0) {
                let table = &tables[warp];
                set_bits(table.affected & lanes.word(warp)).for_each(|lane| {
                    UndefinedLanes::mark(&mut shadow, warp * 32 + lane, Some(table.undefined_bits[lane]))
                });
            }
            registers.mark_undefined(output, shadow);
        }
        lanes.warps().for_each(|warp| tables[warp].served &= !lanes.word(warp));
    }
}
