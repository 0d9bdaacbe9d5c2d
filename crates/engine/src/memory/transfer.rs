//! Moves one element for each lane between a region and a register's rows. Every address has been checked.

use warpcheck_alu::{Input, Lane, Mask, Row, vectorised};

use super::{Region, Run, Spread, for_each_bit};

/// Runs shorter than this on average are slower to walk than the lanes themselves.
const SHORTEST_RUN: usize = 6;

/// Where the lanes' elements lie.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub memory: Region<'a>,
    pub start: usize,
    /// The greatest of the spread's offsets.
    pub highest: u32,
    pub spread: Spread<'a>,
    pub lanes: &'a Mask,
}

#[inline(always)]
pub fn gather(places: &Places<'_>, size: u32, into: &mut [Row]) {
    match size {
        1 => gather_as::<u8, u32>(places, bytemuck::cast_slice_mut(into)),
        2 => gather_as::<u16, u32>(places, bytemuck::cast_slice_mut(into)),
        4 => gather_as::<u32, u32>(places, bytemuck::cast_slice_mut(into)),
        _ => gather_as::<u64, u64>(places, bytemuck::cast_slice_mut(into)),
    }
}

/// Where lanes share an address, the last one's value stays.
#[inline(always)]
pub fn scatter(places: &Places<'_>, size: u32, from: Input<'_>) {
    match size {
        1 => scatter_as::<u8, u32>(places, from),
        2 => scatter_as::<u16, u32>(places, from),
        4 => scatter_as::<u32, u32>(places, from),
        _ => scatter_as::<u64, u64>(places, from),
    }
}

/// Starts fetching what follows each long run, which is what the next block will most likely touch here.
#[inline(always)]
pub fn prefetch_next(places: &Places<'_>) {
    if let Walk::Runs(runs) = walk(places.spread) {
        for run in runs {
            let len = (run.count * run.stride) as usize;
            places.memory.prefetch(places.start + run.offset as usize + len, len);
        }
    }
}

trait Element: bytemuck::Pod + Into<u64> {}

impl<T: bytemuck::Pod + Into<u64>> Element for T {}

enum Walk<'a> {
    Same,
    Runs(&'a [Run]),
    Lanes,
}

#[inline(always)]
fn walk(spread: Spread<'_>) -> Walk<'_> {
    match spread {
        Spread::Uniform => Walk::Same,
        Spread::Regular(layout) if layout.runs.len() * SHORTEST_RUN <= layout.count => Walk::Runs(&layout.runs),
        Spread::Regular(_) | Spread::Scattered(_) => Walk::Lanes,
    }
}

vectorised! {
    fn gather_as[E: Element, L: Lane](places: &Places<'_>, into: &mut [L]) {
        let (&Places { memory, start, highest, spread, lanes }, size) = (places, size_of::<E>());
        let elements = memory.elements::<E>(start, highest);
        let load = |offset: u32| L::truncate(elements.load(offset));
        let Walk::Runs(runs) = walk(spread) else {
            for warp in lanes.warps() {
                let (into, offsets) = (&mut into.as_chunks_mut::<32>().0[warp], spread.offsets_of_warp(warp));
                for_each_bit(lanes.word(warp), |lane| into[lane] = load(offsets[lane]));
            }
            return;
        };
        for run in runs {
            let into = &mut into[run.lane as usize..][..run.count as usize];
            let (offset, stride) = (run.offset as u32, run.stride);
            if stride == 0 {
                fill(into, load(offset));
            } else if stride as usize != size {
                into.iter_mut().zip(0..).for_each(|(lane, index)| *lane = load(offset + index * stride));
            } else if size == size_of::<L>() {
                memory.read_wide(start + offset as usize, bytemuck::cast_slice_mut(into));
            } else {
                let mut packed = [E::zeroed(); 256];
                for (index, into) in into.chunks_mut(256).enumerate() {
                    memory.read_wide(start + offset as usize + index * 256 * size, bytemuck::cast_slice_mut(&mut packed[..into.len()]));
                    into.iter_mut().zip(&packed).for_each(|(lane, &element)| *lane = L::truncate(element.into()));
                }
            }
        }
    }
}

/// The compiler's own loop is unrolled too far to use vectors on a run of 16 lanes.
#[inline(always)]
fn fill<L: Lane>(lanes: &mut [L], value: L) {
    if let Ok(sixteen) = <&mut [L; 16]>::try_from(&mut *lanes) {
        return *sixteen = [value; 16];
    }
    lanes.fill(value);
}

fn scatter_as<E: Element, L: Lane>(places: &Places<'_>, from: Input<'_>) {
    let (&Places { memory, start, highest, spread, lanes }, size) = (places, size_of::<E>());
    let elements = memory.elements::<E>(start, highest);
    match walk(spread) {
        Walk::Same => lanes.last_lane().into_iter().for_each(|lane| elements.store(0, from.lane(size == 8, lane))),
        Walk::Runs(runs)
            if size == size_of::<L>() && runs.iter().all(|run| run.stride as usize == size || run.count == 1) =>
        {
            for run in runs {
                let (first, end) = (run.lane as usize, (run.lane + run.count) as usize);
                if let Some(values) = from.by_lanes::<L>() {
                    memory.write(start + run.offset as usize, bytemuck::cast_slice(&values[first..end]));
                    continue;
                }
                for warp in first / 32..end.div_ceil(32) {
                    let (low, high) = (first.max(warp * 32), end.min(warp * 32 + 32));
                    let values = &from.warp::<L>(warp)[low % 32..][..high - low];
                    memory.write(start + run.offset as usize + (low - first) * size, bytemuck::cast_slice(values));
                }
            }
        }
        _ => lanes.warps().for_each(|warp| {
            let (from, offsets) = (from.warp::<L>(warp), spread.offsets_of_warp(warp));
            for_each_bit(lanes.word(warp), |lane| elements.store(offsets[lane], from[lane].into()));
        }),
    }
}
