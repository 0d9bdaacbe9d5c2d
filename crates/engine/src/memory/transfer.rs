//! Moves one element for each lane between a region and a register's rows. Every address has been checked.

use warpcheck_alu::{Input, Lane, Mask, Row, vectorised};

use super::{Region, Run, Spread, for_each_lane};

/// Runs shorter than this on average are slower to walk than the lanes themselves.
const SHORTEST_RUN: usize = 6;

#[inline]
pub fn gather(memory: Region<'_>, start: u64, spread: Spread<'_>, lanes: &Mask, size: u32, into: &mut [Row]) {
    let start = start as usize;
    match size {
        1 => gather_as::<u8, u32>(memory, start, spread, lanes, bytemuck::cast_slice_mut(into)),
        2 => gather_as::<u16, u32>(memory, start, spread, lanes, bytemuck::cast_slice_mut(into)),
        4 => gather_as::<u32, u32>(memory, start, spread, lanes, bytemuck::cast_slice_mut(into)),
        _ => gather_as::<u64, u64>(memory, start, spread, lanes, bytemuck::cast_slice_mut(into)),
    }
}

/// Where lanes share an address, the last one's value stays.
#[inline]
pub fn scatter(memory: Region<'_>, start: u64, spread: Spread<'_>, lanes: &Mask, size: u32, from: Input<'_>) {
    let start = start as usize;
    match size {
        1 => scatter_as::<u8, u32>(memory, start, spread, lanes, from),
        2 => scatter_as::<u16, u32>(memory, start, spread, lanes, from),
        4 => scatter_as::<u32, u32>(memory, start, spread, lanes, from),
        _ => scatter_as::<u64, u64>(memory, start, spread, lanes, from),
    }
}

trait Element: bytemuck::Pod + Into<u64> {}

impl<T: bytemuck::Pod + Into<u64>> Element for T {}

enum Walk<'a> {
    Same,
    Runs(&'a [Run]),
    Lanes(&'a [u32]),
}

#[inline(always)]
fn walk(spread: Spread<'_>) -> Walk<'_> {
    match spread {
        Spread::Uniform => Walk::Same,
        Spread::Regular(layout) if layout.runs.len() * SHORTEST_RUN <= layout.count => Walk::Runs(&layout.runs),
        Spread::Regular(layout) => Walk::Lanes(&layout.offsets),
        Spread::Scattered(offsets) => Walk::Lanes(offsets),
    }
}

vectorised! {
    fn gather_as[E: Element, L: Lane](memory: Region<'_>, start: usize, spread: Spread<'_>, lanes: &Mask, into: &mut [L]) {
        let size = size_of::<E>();
        let load = |offset: usize| L::truncate(memory.load(start + offset, size));
        let runs = match walk(spread) {
            Walk::Same => {
                let value = load(0);
                return for_each_lane(lanes, |lane| into[lane] = value);
            }
            Walk::Lanes(offsets) => return for_each_lane(lanes, |lane| into[lane] = load(offsets[lane] as usize)),
            Walk::Runs(runs) => runs,
        };
        for run in runs {
            let into = &mut into[run.lane as usize..][..run.count as usize];
            let (offset, stride) = (run.offset as usize, run.stride as usize);
            if stride == 0 {
                fill(into, load(offset));
            } else if stride != size {
                into.iter_mut().enumerate().for_each(|(index, lane)| *lane = load(offset + index * stride));
            } else if size == size_of::<L>() {
                memory.read(start + offset, bytemuck::cast_slice_mut(into));
            } else {
                let mut packed = [E::zeroed(); 128];
                for (index, into) in into.chunks_mut(128).enumerate() {
                    memory.read(start + offset + index * 128 * size, bytemuck::cast_slice_mut(&mut packed[..into.len()]));
                    into.iter_mut().zip(&packed).for_each(|(lane, &element)| *lane = L::truncate(element.into()));
                }
            }
        }
    }
}

/// The compiler's own loop is unrolled too far to use vectors on a run of 16 lanes.
#[inline(always)]
fn fill<L: Lane>(lanes: &mut [L], value: L) {
    let (eights, rest) = lanes.as_chunks_mut::<8>();
    for eight in eights {
        *std::hint::black_box(eight) = [value; 8];
    }
    rest.fill(value);
}

fn scatter_as<E: Element, L: Lane>(
    memory: Region<'_>,
    start: usize,
    spread: Spread<'_>,
    lanes: &Mask,
    from: Input<'_>,
) {
    let size = size_of::<E>();
    let store =
        |offset: usize, lane: usize| memory.store(start + offset, size, from.warp::<L>(lane / 32)[lane % 32].into());
    let runs = match walk(spread) {
        Walk::Same => return lanes.last_lane().into_iter().for_each(|lane| store(0, lane)),
        Walk::Lanes(offsets) => return for_each_lane(lanes, |lane| store(offsets[lane] as usize, lane)),
        Walk::Runs(runs) => runs,
    };
    for run in runs {
        let (first, end, offset, stride) =
            (run.lane as usize, (run.lane + run.count) as usize, run.offset as usize, run.stride as usize);
        if stride != size || size != size_of::<L>() {
            (first..end).for_each(|lane| store(offset + (lane - first) * stride, lane));
            continue;
        }
        for warp in first / 32..end.div_ceil(32) {
            let (low, high) = (first.max(warp * 32), end.min(warp * 32 + 32));
            let values = &from.warp::<L>(warp)[low % 32..][..high - low];
            memory.write(start + offset + (low - first) * size, bytemuck::cast_slice(values));
        }
    }
}
