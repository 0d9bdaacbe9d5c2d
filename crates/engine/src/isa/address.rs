//! Finds the memory behind the addresses of an access, and checks its bounds and alignment.
//!
//! Usually all lanes fall in one object, and then the lowest and highest address settle the matter for all.

use std::sync::Arc;

use warpcheck_alu::{Input, Lane, Mask, vectorised};
use warpcheck_ptx::Space;

use super::extent::{Extent, Home};
use crate::ir::{Memory, Source, is_wide};
use crate::memory::transfer::Places;
use crate::memory::{Layout, Region, Spread, window};
use crate::schedule::{Machine, PatternLayout};
use crate::values::{Shape, lane_bits};
use crate::{Access, AccessKind, Site, Target, UndefinedUse};

/// For this many lanes, visiting each is quicker than vectors.
const FEW_LANES: u32 = 12;
const RECENT_LAYOUTS: usize = 4;
const MOST_LAYOUTS: usize = 1024;
/// The position in which registers prepare an address, after the elements of a vector.
const ADDRESS_INPUT: usize = 4;
/// When lanes are sorted by object, this many strangers in a row end the search for more of one.
const PATIENCE: usize = 8;

/// An access before its addresses are known to be good.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub site: Site,
    pub lanes: &'a Mask,
    pub memory: &'a Memory,
    pub address: Source,
    pub kind: AccessKind,
    /// Bytes for each lane, over all elements.
    pub size: u32,
}

/// Some lanes of an access, all validly inside one object.
pub(super) struct Part<'a> {
    pub home: &'a Home,
    pub lanes: &'a Mask,
    /// The lowest offset in the object; for local memory, in the stack.
    pub start: u64,
    pub highest: u32,
    pub spread: Spread<'a>,
    /// The lowest generic address.
    pub address: u64,
    /// No other lane takes part in the access.
    pub is_whole: bool,
}

enum Offsets {
    Uniform,
    /// Borrowed from the history of the access.
    Regular(PatternLayout),
    Scattered(Vec<u32>),
}

struct Addresses {
    lowest: u64,
    highest: u32,
    /// The offsets joined by `or`.
    bits: u32,
    offsets: Offsets,
}

impl Machine<'_> {
    /// Calls `perform` for the lanes whose addresses are good, object by object. Reports the rest and returns them.
    #[inline(always)]
    pub(super) fn each_part(
        &mut self,
        request: Request<'_>,
        mut perform: impl FnMut(&mut Self, &Part<'_>),
    ) -> Option<Box<Mask>> {
        let unsure = self.require_defined(request.site, request.lanes, request.address, UndefinedUse::Address);
        if unsure.is_none() && self.try_as_one(request, &mut perform) {
            return None;
        }
        self.sort_by_object(request, &unsure.unwrap_or_default(), &mut perform)
    }

    #[inline(always)]
    fn try_as_one(&mut self, request: Request<'_>, perform: &mut impl FnMut(&mut Self, &Part<'_>)) -> bool {
        let Some(Addresses { lowest, highest, bits, offsets }) = self.addresses(request) else { return false };
        let address = generic(request.memory, lowest);
        let extent = self.extent_at(address, request.memory.id);
        let is_good = |extent: &&Extent| extent.admits(request, address, highest) && bits & (request.size - 1) == 0;
        let good = extent.as_ref().filter(is_good);
        if let Some(extent) = good {
            let spread = match &offsets {
                Offsets::Uniform => Spread::Uniform,
                Offsets::Regular(known) => Spread::Regular(&known.layout),
                Offsets::Scattered(offsets) => Spread::Scattered(offsets),
            };
            let start = extent.offset(address);
            perform(
                self,
                &Part { home: &extent.home, lanes: request.lanes, start, highest, spread, address, is_whole: true },
            );
        }
        let is_done = good.is_some();
        self.put_back(extent, request.memory.id);
        match offsets {
            Offsets::Uniform => {}
            Offsets::Regular(known) => self.learned.accesses[request.memory.id as usize].layout = Some(known),
            Offsets::Scattered(offsets) => self.learned.offsets = offsets,
        }
        is_done
    }

    #[inline(never)]
    fn sort_by_object(
        &mut self,
        request: Request<'_>,
        unsure: &Mask,
        perform: &mut dyn FnMut(&mut Self, &Part<'_>),
    ) -> Option<Box<Mask>> {
        let mut rest = request.lanes.without(unsure);
        let mut addresses = vec![0; self.launch.config.threads()];
        for lane in rest.lanes() {
            addresses[lane] =
                generic(request.memory, self.block.registers.lane(request.address, lane, &self.learned.patterns));
        }
        let mut offsets = vec![0; addresses.len().next_multiple_of(32)];
        let mut bad = Mask::EMPTY;
        while let Some(first) = rest.first_lane() {
            let extent = self.extent_at(addresses[first], request.memory.id);
            if let Some(extent) = extent.as_ref().filter(|extent| extent.admits(request, addresses[first], 0)) {
                let (mut lanes, mut strangers) = (Mask::EMPTY, 0);
                for lane in rest.lanes() {
                    strangers += 1;
                    if addresses[lane].abs_diff(addresses[first]) < 1 << 31
                        && extent.admits(request, addresses[lane], 0)
                    {
                        lanes.insert(lane);
                        strangers = 0;
                    } else if strangers == PATIENCE {
                        break;
                    }
                }
                let address = lanes.lanes().map(|lane| addresses[lane]).min().unwrap_or(0);
                lanes.lanes().for_each(|lane| offsets[lane] = (addresses[lane] - address) as u32);
                let highest = lanes.lanes().map(|lane| offsets[lane]).max().unwrap_or(0);
                let (start, spread) = (extent.offset(address), Spread::Scattered(&offsets));
                perform(
                    self,
                    &Part { home: &extent.home, lanes: &lanes, start, highest, spread, address, is_whole: false },
                );
                rest.remove_all(&lanes);
            } else {
                bad.insert(first);
                rest.remove(first);
            }
            self.put_back(extent, request.memory.id);
        }
        self.report_bad_addresses(request, &bad, &addresses);
        bad.insert_all(unsure);
        (!bad.is_empty()).then(|| Box::new(bad))
    }

    /// `None` if the addresses lie too far apart for one object.
    #[inline(always)]
    fn addresses(&mut self, request: Request<'_>) -> Option<Addresses> {
        let Some(Shape { base, pattern }) = self.block.registers.shape(request.address) else {
            return self.scattered_addresses(request);
        };
        if pattern == 0 {
            return Some(Addresses { lowest: base, highest: 0, bits: 0, offsets: Offsets::Uniform });
        }
        let Some(known) = self.layout_of(pattern, request) else { return self.scattered_addresses(request) };
        let (highest, bits) = (known.layout.highest, known.layout.bits);
        Some(Addresses {
            lowest: base.wrapping_add_signed(known.least),
            highest,
            bits,
            offsets: Offsets::Regular(known),
        })
    }

    #[inline(always)]
    fn layout_of(&mut self, pattern: u32, request: Request<'_>) -> Option<PatternLayout> {
        let history = &self.learned.accesses[request.memory.id as usize];
        if !history
            .layout
            .as_ref()
            .is_some_and(|known| known.pattern == pattern && known.layout.lanes.is(request.lanes))
        {
            self.learn_layout(pattern, request)?;
        }
        let history = &mut self.learned.accesses[request.memory.id as usize];
        history.credit.hit();
        history.layout.take()
    }

    fn learn_layout(&mut self, pattern: u32, request: Request<'_>) -> Option<()> {
        let (history, layouts) = (&mut self.learned.accesses[request.memory.id as usize], &mut self.learned.layouts);
        if history.credit.is_spent() {
            return None;
        }
        // Neighbouring accesses mostly share their pattern and their lanes.
        let recent = &mut self.learned.recent_layouts;
        if let Some(known) =
            recent.iter().find(|known| known.pattern == pattern && known.layout.lanes.is(request.lanes))
        {
            history.layout = Some(known.clone());
            return Some(());
        }
        let key = (pattern, *request.lanes);
        if let Some(known) = layouts.get(&key) {
            recent.truncate(RECENT_LAYOUTS - 1);
            recent.insert(0, history.layout.insert(known.clone()).clone());
            return Some(());
        }
        history.credit.miss();
        let deltas = &self.learned.patterns.get(pattern).deltas;
        let least = request.lanes.lanes().map(|lane| deltas[lane]).min()?;
        let offset = |(lane, delta): (usize, &i64)| {
            if request.lanes.contains(lane) { u32::try_from(delta.abs_diff(least)).ok() } else { Some(0) }
        };
        let layout = Layout::new(request.lanes, deltas.iter().enumerate().map(offset).collect::<Option<_>>()?);
        if layouts.len() == MOST_LAYOUTS {
            layouts.clear();
        }
        layouts.insert(key, history.layout.insert(PatternLayout { pattern, least, layout: Arc::new(layout) }).clone());
        (!history.credit.is_spent()).then_some(())
    }

    fn scattered_addresses(&mut self, request: Request<'_>) -> Option<Addresses> {
        let (registers, wide) = (&mut self.block.registers, request.address.slot().is_none_or(is_wide));
        registers.prepare(ADDRESS_INPUT, request.address, wide, &self.learned.patterns);
        let input = registers.input(ADDRESS_INPUT, request.address);
        let offsets = &mut self.learned.offsets;
        offsets.resize(self.launch.config.threads().next_multiple_of(32), 0);
        let measure = if wide { measure::<u64> } else { measure::<u32> };
        let (lowest, highest, bits) = measure(input, request.lanes, offsets)?;
        let offsets = if highest == 0 { Offsets::Uniform } else { Offsets::Scattered(std::mem::take(offsets)) };
        Some(Addresses { lowest, highest, bits, offsets })
    }
}

/// The generic form of an operand's address. Shared addresses wrap at 32 bits.
#[inline(always)]
pub(super) fn generic(memory: &Memory, base: u64) -> u64 {
    let address = base.wrapping_add_signed(memory.offset);
    if memory.space == Some(Space::Shared) { window::SHARED + u64::from(address as u32) } else { address }
}

impl<'a> Part<'a> {
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> u64 {
        self.start + u64::from(self.spread.offset(lane))
    }

    /// Where the elements lie that are `skip` bytes into each lane's access.
    #[inline(always)]
    pub fn places(&self, memory: Region<'a>, skip: u64) -> Places<'a> {
        Places {
            memory,
            start: (self.start + skip) as usize,
            highest: self.highest,
            spread: self.spread,
            lanes: self.lanes,
        }
    }

    /// The part made of `lanes`, which all have the address of `lane`.
    pub fn at_lane(&self, lane: usize, lanes: &'a Mask) -> Self {
        let address = self.address + u64::from(self.spread.offset(lane));
        Self { lanes, start: self.offset(lane), highest: 0, spread: Spread::Uniform, address, ..*self }
    }

    /// The event for observers, unless no other thread can write this memory.
    #[inline(always)]
    pub fn event(&self, request: Request<'_>, memory: Region<'a>) -> Option<Access<'a>> {
        let target = match self.home {
            Home::Global(buffer) => Target::Global(buffer),
            Home::Shared(array) => Target::Shared(*array as u32),
            Home::Local(_) | Home::Parameters => return None,
        };
        Some(Access {
            site: request.site,
            kind: request.kind,
            strength: request.memory.strength,
            target,
            lanes: self.lanes,
            size: request.size,
            hull: self.start..self.start + u64::from(self.highest) + u64::from(request.size),
            spread: self.spread,
            writers: self.lanes,
            new_byte: &|_, _| 0,
            memory,
        })
    }
}

vectorised! {
    /// Writes each lane's distance from the lowest address. Returns that address, the greatest distance, and bits
    /// whose lowest says to what power of two the distances are aligned.
    fn measure[L: Lane](addresses: Input<'_>, lanes: &Mask, offsets: &mut [u32]) -> Option<(u64, u32, u32)> {
        const MIDDLE: u32 = 1 << 31;
        let (addresses, first, last) = (addresses.by_lanes::<L>()?, lanes.first_lane()?, lanes.last_lane()?);
        let origin = addresses[first].into().wrapping_sub(MIDDLE.into());
        let (mut least, mut most, mut far, mut bits) = (MIDDLE, MIDDLE, 0, 0);
        let mut note = |address: L, chosen: u32| {
            let distance: u64 = L::truncate(address.into().wrapping_sub(origin)).into();
            let offset = (distance as u32 ^ MIDDLE) & chosen ^ MIDDLE;
            (least, most, far) = (least.min(offset), most.max(offset), far | (distance >> 32) as u32 & chosen);
            bits |= offset;
            offset
        };
        if lanes.count() <= FEW_LANES {
            lanes.lanes().for_each(|lane| offsets[lane] = note(addresses[lane], u32::MAX));
            lanes.lanes().for_each(|lane| offsets[lane] -= least);
        } else {
            // Loops of unknown length over plain slices are the ones that compilers vectorise well.
            let span = first / 32 * 32..last / 32 * 32 + 32;
            let (addresses, offsets) = (&addresses[span.clone()], &mut offsets[span]);
            offsets.as_chunks_mut().0.iter_mut().zip(first / 32..).for_each(|(chosen, warp)| *chosen = lane_bits(lanes.word(warp)));
            offsets.iter_mut().zip(addresses).for_each(|(offset, &address)| *offset = note(address, *offset));
            offsets.iter_mut().for_each(|offset| *offset -= least);
        }
        (far == 0).then_some((origin.wrapping_add(least.into()), most - least, bits))
    }
}
