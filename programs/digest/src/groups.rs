//! Maps that no double digest can tell apart, because the same fragments overlap in each.
//!
//! These changes keep every overlap: reordering or reflecting the stretches between shared cuts, and reordering
//! neighbouring fragments that lie within one fragment of the other enzyme.

use std::collections::BTreeMap;

use crate::Map;
use crate::puzzle::ends;

/// The maps, in groups that differ only by such changes.
pub fn equivalent(maps: &[Map]) -> Vec<Vec<&Map>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for map in maps {
        groups.entry(standard_form(map)).or_default().push(map);
    }
    groups.into_values().collect()
}

fn standard_form(map: &Map) -> Vec<Map> {
    let either_way = |stretch: Map| sorted_within(&stretch).min(sorted_within(&stretch.reflected()));
    let mut stretches: Vec<_> = between_shared_cuts(map).into_iter().map(either_way).collect();
    stretches.sort();
    stretches
}

fn between_shared_cuts(map: &Map) -> Vec<Map> {
    let b_ends: Vec<_> = ends(&map.b).collect();
    let shared =
        ends(&map.a).enumerate().filter_map(|(in_a, end)| Some((in_a + 1, b_ends.binary_search(&end).ok()? + 1)));
    let bounds: Vec<_> = [(0, 0)].into_iter().chain(shared).collect();
    let stretch = |pair: &[(usize, usize)]| Map {
        a: map.a[pair[0].0..pair[1].0].to_vec(),
        b: map.b[pair[0].1..pair[1].1].to_vec(),
    };
    bounds.windows(2).map(stretch).collect()
}

/// Sorts each run of fragments that the other enzyme does not cut.
fn sorted_within(stretch: &Map) -> Map {
    let sorted = |lengths: &[u32], other: &[u32]| {
        let other_ends: Vec<_> = ends(other).collect();
        // The fragments of the other enzyme in which this one starts and ends.
        let hosts = |end: u32, length: u32| {
            (other_ends.partition_point(|&cut| cut <= end - length), other_ends.partition_point(|&cut| cut < end))
        };
        let mut placed: Vec<_> =
            ends(lengths).zip(lengths).map(|(end, &length)| (hosts(end, length), length)).collect();
        placed.sort_unstable();
        placed.into_iter().map(|(_, length)| length).collect()
    };
    Map { a: sorted(&stretch.a, &stretch.b), b: sorted(&stretch.b, &stretch.a) }
}
