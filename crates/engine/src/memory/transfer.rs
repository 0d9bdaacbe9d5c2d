//! Moves one element for each lane between a region and a register's rows. Every address has been checked.

use warpcheck_alu::simd::Supported;
use warpcheck_alu::{Input, Lane, Row, set_bits, vectorised};

use super::elements::Stretch;
use super::tiling::Tiling;
use super::{Footprint, LaneOffsets, Region};

/// With no more lanes than this, visiting each is quicker than loading for the whole warp.
const FEW_LANES: u32 = 8;

/// Where the lanes' elements lie.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub memory: Region<'a>,
    pub footprint: Footprint<'a>,
    /// The memory is likely not to be in the cache.
    pub is_far: bool,
    /// How far the instruction's accesses have moved each time of late; 0 if that varies.
    pub stride: u64,
}

/// The other lanes of `into` may be overwritten with anything.
#[inline(always)]
pub fn gather(places: &Places<'_>, into: &mut [Row]) {
    match places.footprint.size {
        1 => gather_as::<u8, u32>(places, bytemuck::cast_slice_mut(into)),
        2 => gather_as::<u16, u32>(places, bytemuck::cast_slice_mut(into)),
        4 => gather_as::<u32, u32>(places, bytemuck::cast_slice_mut(into)),
        _ => gather_as::<u64, u64>(places, bytemuck::cast_slice_mut(into)),
    }
}

/// Where lanes share an address, the last one's value stays.
#[inline(always)]
pub fn scatter(places: &Places<'_>, from: Input<'_>) {
    match places.footprint.size {
        1 => scatter_as::<u8, u32>(places, from),
        2 => scatter_as::<u16, u32>(places, from),
        4 => scatter_as::<u32, u32>(places, from),
        _ => scatter_as::<u64, u64>(places, from),
    }
}

/// A value as it lies in memory.
pub(super) trait Element: bytemuck::Pod + Into<u64> {}

impl<T: bytemuck::Pod + Into<u64>> Element for T {}

impl<'a> Places<'a> {
    /// The tiling, and the bytes that its tiles cover, if those all lie in the region.
    #[inline(always)]
    fn tiled(&self, size: usize) -> Option<(&'a Tiling, Stretch<'a>)> {
        let LaneOffsets::Regular(layout) = self.footprint.offsets else { return None };
        let tiling = layout.tiling.as_ref().filter(|tiling| tiling.stride == 0 || tiling.stride as usize == size)?;
        let tile_bytes = if tiling.stride == 0 { size } else { tiling.width * size };
        Some((
            tiling,
            self.memory.stretch(
                (self.footprint.start as usize).checked_sub(tiling.lead as usize)?,
                tiling.highest,
                tile_bytes,
            )?,
        ))
    }

    /// The lanes in the order to move them in, if that is not their own.
    #[inline(always)]
    fn by_address(&self) -> Option<&'a [(u32, u32)]> {
        let LaneOffsets::Regular(layout) = self.footprint.offsets else { return None };
        let sorted = layout.by_address.as_deref()?;
        let start = self.footprint.start as usize;
        // That asks for most lines, which are then on their way together.
        sorted.iter().step_by(8).for_each(|&(offset, _)| self.memory.prefetch(start + offset as usize));
        Some(sorted)
    }

    /// How far ahead to prefetch: without a stride, the next block will most likely touch what follows each run.
    #[inline(always)]
    fn ahead(&self) -> Option<usize> {
        let (LaneOffsets::Regular(layout), true) = (self.footprint.offsets, self.is_far) else { return None };
        if self.stride != 0 {
            return Some(self.stride as usize);
        }
        layout.runs.first().map(|run| (run.count * run.stride).next_multiple_of(64) as usize)
    }
}

vectorised! {
    fn gather_as[E: Element, L: Lane](places: &Places<'_>, into: &mut [L]) {
        if let Some((tiling, bytes)) = places.tiled(size_of::<E>()) {
            return match tiling.width {
                32 => gather_tiles::<E, L, 32>(tiling, bytes, places.ahead(), into, LEVEL),
                16 => gather_tiles::<E, L, 16>(tiling, bytes, places.ahead(), into, LEVEL),
                _ => gather_tiles::<E, L, 8>(tiling, bytes, places.ahead(), into, LEVEL),
            };
        }
        let Footprint { start, highest, offsets, lanes, .. } = places.footprint;
        let elements = places.memory.elements::<E>(start as usize, highest);
        if let Some(sorted) = places.by_address() {
            return sorted.iter().for_each(|&(offset, lane)| into[lane as usize] = L::truncate(elements.load(offset)));
        }
        for warp in lanes.warps() {
            let (into, offsets) = (&mut into.as_chunks_mut::<32>().0[warp], offsets.of_warp(warp));
            if lanes.word(warp).count_ones() > FEW_LANES {
                elements.load_each(offsets, lanes.word(warp), into, LEVEL);
            } else {
                set_bits(lanes.word(warp)).for_each(|lane| into[lane] = L::truncate(elements.load(offsets[lane])));
            }
        }
    }
}

/// Idle lanes load whatever lies at their place.
#[inline(always)]
fn gather_tiles<E: Element, L: Lane, const WIDTH: usize>(
    tiling: &Tiling,
    bytes: Stretch<'_>,
    ahead: Option<usize>,
    into: &mut [L],
    level: Supported,
) {
    let into = into.as_chunks_mut::<WIDTH>().0;
    if tiling.stride == 0 {
        for tile in &tiling.tiles {
            into[tile.index as usize] = [L::truncate(bytes.load::<E>(tile.offset)); WIDTH];
        }
        return;
    }
    for tile in &tiling.tiles {
        let into = &mut into[tile.index as usize];
        if size_of::<E>() == size_of::<L>() {
            bytes.read(tile.offset, bytemuck::cast_slice_mut(into), level);
        } else {
            let mut packed = [E::zeroed(); WIDTH];
            bytes.read(tile.offset, bytemuck::cast_slice_mut(&mut packed), level);
            for lane in 0..WIDTH {
                into[lane] = L::truncate(packed[lane].into());
            }
        }
        if let Some(ahead) = ahead {
            bytes.prefetch(ahead.wrapping_add(tile.offset as usize), WIDTH * size_of::<E>());
        }
    }
}

vectorised! {
    fn scatter_as[E: Element, L: Lane](places: &Places<'_>, from: Input<'_>) {
        if let Some((tiling, bytes)) = places.tiled(size_of::<E>()).filter(|(tiling, _)| tiling.stride != 0) {
            return match tiling.width {
                32 => scatter_tiles::<E, L, 32>(tiling, bytes, places.ahead(), from, LEVEL),
                16 => scatter_tiles::<E, L, 16>(tiling, bytes, places.ahead(), from, LEVEL),
                _ => scatter_tiles::<E, L, 8>(tiling, bytes, places.ahead(), from, LEVEL),
            };
        }
        let Footprint { start, highest, offsets, lanes, .. } = places.footprint;
        let elements = places.memory.elements::<E>(start as usize, highest);
        if let (LaneOffsets::Uniform, Some(lane)) = (offsets, lanes.last_lane()) {
            return elements.store(0, from.warp::<L>(lane / 32)[lane % 32].into());
        }
        if let Some((sorted, from)) = places.by_address().zip(from.by_lanes::<L>()) {
            return sorted.iter().for_each(|&(offset, lane)| elements.store(offset, from[lane as usize].into()));
        }
        for warp in lanes.warps() {
            elements.store_each(offsets.of_warp(warp), from.warp::<L>(warp), lanes.word(warp));
        }
    }
}

#[inline(always)]
fn scatter_tiles<E: Element, L: Lane, const WIDTH: usize>(
    tiling: &Tiling,
    bytes: Stretch<'_>,
    ahead: Option<usize>,
    from: Input<'_>,
    level: Supported,
) {
    for tile in &tiling.tiles {
        let first = tile.index as usize * WIDTH;
        let values = &from.warp::<L>(first / 32).as_chunks::<WIDTH>().0[first % 32 / WIDTH];
        let mut narrowed;
        let packed: &[u8] = if size_of::<E>() == size_of::<L>() {
            bytemuck::cast_slice(values)
        } else {
            narrowed = [E::zeroed(); WIDTH];
            let narrow = |value: L| bytemuck::pod_read_unaligned::<E>(&value.into().to_le_bytes()[..size_of::<E>()]);
            narrowed.iter_mut().zip(values).for_each(|(element, &value)| *element = narrow(value));
            bytemuck::cast_slice(&narrowed)
        };
        if tile.lanes == u32::MAX >> (32 - WIDTH) {
            bytes.write(tile.offset, 0, packed, level);
        } else if tile.lanes & tile.lanes << 1 == 0 {
            for skip in set_bits(tile.lanes).map(|lane| lane % WIDTH * size_of::<E>()) {
                bytes.write(tile.offset, skip, &packed[skip..][..size_of::<E>()], level);
            }
        } else {
            let mut rest = u64::from(tile.lanes);
            while rest != 0 {
                let low = rest.trailing_zeros() as usize;
                let high = low + (rest >> low).trailing_ones() as usize;
                let skip = low * size_of::<E>();
                bytes.write(tile.offset, skip, &packed[skip..high * size_of::<E>()], level);
                rest &= u64::MAX << high;
            }
        }
        if let Some(ahead) = ahead {
            bytes.prefetch(ahead.wrapping_add(tile.offset as usize), WIDTH * size_of::<E>());
        }
    }
}
