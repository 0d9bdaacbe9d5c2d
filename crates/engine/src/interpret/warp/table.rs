//! What the lanes of one warp have left for each other, and the results that they make of it.

use warpcheck_alu::{Input, Lane, set_bits, simd, vectorised};

use crate::ir::{Reduction, Shuffle, Site, WarpOp};
use crate::memory::lane_bits;
use crate::values::UndefinedBits;

/// The member mask, the value, and a shuffle's two further operands.
type WarpOperands = [[u32; 32]; 4];
/// Where a match keeps the upper halves of 64-bit values.
const HIGH: usize = 2;

/// The operands that one warp's lanes have left, and the results that wait for them.
#[derive(Clone)]
pub(super) struct WarpTable {
    pub waiting: u32,
    pub served: u32,
    pub ops: [WarpOp; 32],
    pub sites: [Site; 32],
    pub operands: WarpOperands,
    pub results: [[u32; 32]; 2],
    /// A waiting lane's is that of its value, and a served lane's that of its first result.
    pub undefined_bits: [UndefinedBits; 32],
    pub affected: u32,
    /// The waiting lanes came with one instruction.
    is_one_op: bool,
}

/// Where each lane reads in a shuffle of a whole warp, whose bounds are the same for all.
pub(crate) struct Route {
    pub sources: [u32; 32],
    pub are_in_range: [u32; 32],
}

impl Route {
    pub fn new(mode: Shuffle, distances: [u32; 32], bounds: u32) -> Self {
        let mut results = [[0; 32]; 2];
        let sources = shuffle(mode, u32::MAX, &[[0; 32], [0; 32], distances, [bounds; 32]], &mut results);
        Self { sources, are_in_range: results[1] }
    }
}

impl WarpTable {
    pub fn new() -> Self {
        let (operands, results, undefined_bits) = Default::default();
        Self {
            waiting: 0,
            served: 0,
            ops: [WarpOp::Sync; 32],
            sites: [Site(0); 32],
            operands,
            results,
            undefined_bits,
            affected: 0,
            is_one_op: true,
        }
    }

    #[inline]
    pub fn leave<'a>(
        &mut self,
        warp: usize,
        fresh: u32,
        (op, site): (WarpOp, Site),
        inputs: impl Iterator<Item = Input<'a>>,
        is_value_wide: bool,
    ) {
        fn put<T: Copy>(into: &mut [T; 32], from: &[T; 32], fresh: u32, is_alone: bool) {
            if is_alone { *into = *from } else { set_bits(fresh).for_each(|lane| into[lane] = from[lane]) }
        }
        let is_alone = self.waiting == 0;
        if op == WarpOp::Match {
            put(&mut self.operands[HIGH], &[0; 32], fresh, is_alone);
        }
        for (position, input) in inputs.enumerate() {
            if position == 1 && is_value_wide {
                put(&mut self.operands[1], &input.warp::<u64>(warp).map(u32::truncate), fresh, is_alone);
                put(
                    &mut self.operands[HIGH],
                    &input.warp::<u64>(warp).map(|value| (value >> 32) as u32),
                    fresh,
                    is_alone,
                );
            } else {
                put(&mut self.operands[position], input.warp(warp), fresh, is_alone);
            }
        }
        put(&mut self.ops, &[op; 32], fresh, is_alone);
        put(&mut self.sites, &[site; 32], fresh, is_alone);
        (self.waiting, self.affected, self.is_one_op) = (self.waiting | fresh, self.affected & !fresh, is_alone);
    }

    /// The waiting lanes with the same operation and mask as `lane`.
    pub fn partners(&self, lane: usize) -> u32 {
        let alike = self.waiting & lanes_equal(&self.operands[0], self.operands[0][lane]);
        if self.is_one_op {
            alike
        } else {
            set_bits(alike).fold(0, |bits, other| bits | u32::from(self.ops[other] == self.ops[lane]) << other)
        }
    }

    pub fn excuse(&mut self, bits: u32) {
        (self.waiting, self.served, self.affected) = (self.waiting & !bits, self.served | bits, self.affected | bits);
        set_bits(bits).for_each(|lane| {
            (self.results[0][lane], self.results[1][lane], self.undefined_bits[lane]) = (0, 0, UndefinedBits::EXCUSED)
        });
    }

    pub fn shuffle(&mut self, mode: Shuffle, present: u32, mut absent: impl FnMut() -> UndefinedBits) {
        let sources = shuffle(mode, present, &self.operands, &mut self.results);
        if present != u32::MAX || self.affected != 0 {
            let (undefined_bits, affected) = (self.undefined_bits, self.affected);
            self.affected &= !present;
            for (lane, source) in set_bits(present).map(|lane| (lane, sources[lane] as usize % 32)) {
                if present >> source & 1 == 0 {
                    (self.results[0][lane], self.undefined_bits[lane]) =
                        (0, UndefinedBits { bits: u32::MAX.into(), ..absent() });
                } else {
                    self.undefined_bits[lane] = undefined_bits[source];
                }
                self.affected |= ((!present | affected) >> source & 1) << lane;
            }
        }
    }

    pub fn combine(&mut self, op: WarpOp, present: u32) {
        let (values, high) = (&self.operands[1], &self.operands[HIGH]);
        let common = match op {
            WarpOp::Reduce(reduction) => {
                set_bits(present).map(|lane| values[lane]).reduce(|left, right| reduce(reduction, left, right))
            }
            WarpOp::Ballot => Some(present & !lanes_equal(values, 0)),
            _ => None,
        };
        match common {
            Some(common) if present == u32::MAX => self.results = [[common; 32], [present; 32]],
            _ => set_bits(present).for_each(|lane| {
                let matching = || present & lanes_equal(values, values[lane]) & lanes_equal(high, high[lane]);
                (self.results[0][lane], self.results[1][lane]) = (common.unwrap_or_else(matching), present);
            }),
        }
        let unsure = self.affected & present;
        if let Some(undefined) = set_bits(unsure).map(|lane| self.undefined_bits[lane]).reduce(UndefinedBits::join) {
            // A vote or a match leaves only the bits of the unsure lanes undefined, except in those lanes' own match.
            for lane in set_bits(present) {
                let is_partial = op == WarpOp::Ballot || op == WarpOp::Match && unsure >> lane & 1 == 0;
                self.undefined_bits[lane] =
                    UndefinedBits { bits: if is_partial { unsure } else { u32::MAX }.into(), ..undefined.computed() };
            }
            self.affected |= present;
        }
    }
}

vectorised! {
    fn lanes_equal(values: &[u32; 32], wanted: u32) -> u32 {
        values.iter().enumerate().fold(0, |bits, (lane, &value)| bits | if value == wanted { 1 << lane } else { 0 })
    }
}

vectorised! {
    /// Returns the lane that each one read.
    fn shuffle(mode: Shuffle, present: u32, operands: &WarpOperands, results: &mut [[u32; 32]; 2]) -> [u32; 32] {
        let ([_, values, distances, bounds], chosen) = (operands, lane_bits(present));
        let mut sources = [0; 32];
        for lane in 0..32 {
            let (own, distance, segment) = (lane as i32, distances[lane] as i32 & 31, bounds[lane] as i32 >> 8 & 31);
            let limit = own & segment | bounds[lane] as i32 & 31 & !segment;
            let source = match mode {
                Shuffle::Up => own - distance,
                Shuffle::Down => own + distance,
                Shuffle::Butterfly => own ^ distance,
                Shuffle::Index => own & segment | distance & !segment,
            };
            let is_in_range = if mode == Shuffle::Up { source >= limit } else { source <= limit };
            sources[lane] = if is_in_range { source } else { own } as u32;
            results[1][lane] = results[1][lane] & !chosen[lane] | if is_in_range { chosen[lane] } else { 0 };
        }
        let moved = simd::permute(values, &sources, LEVEL);
        for lane in 0..32 {
            results[0][lane] = results[0][lane] & !chosen[lane] | moved[lane] & chosen[lane];
        }
        sources
    }
}

/// How many lanes a shuffle's last operand puts in each segment.
#[inline(always)]
pub(crate) fn shuffle_width(bounds: u64) -> u32 {
    32 - (bounds as u32 >> 8 & 31)
}

/// The lane of the block that each one reads.
pub(crate) fn shuffle_sources(mode: Shuffle, distances: &[u64], bounds: &[u64]) -> Vec<u64> {
    let of_warp = |warp: usize| {
        let mut operands = WarpOperands::default();
        [operands[2], operands[3]] =
            [distances, bounds].map(|all| std::array::from_fn(|lane| all[warp * 32 + lane] as u32));
        shuffle(mode, 0, &operands, &mut Default::default()).map(|source| (warp * 32) as u64 + u64::from(source % 32))
    };
    (0..distances.len() / 32).flat_map(of_warp).collect()
}

fn reduce(reduction: Reduction, left: u32, right: u32) -> u32 {
    match reduction {
        Reduction::Add => left.wrapping_add(right),
        Reduction::Min { is_signed: true } => (left as i32).min(right as i32) as u32,
        Reduction::Max { is_signed: true } => (left as i32).max(right as i32) as u32,
        Reduction::Min { .. } => left.min(right),
        Reduction::Max { .. } => left.max(right),
        Reduction::And => left & right,
        Reduction::Or => left | right,
        Reduction::Xor => left ^ right,
    }
}
