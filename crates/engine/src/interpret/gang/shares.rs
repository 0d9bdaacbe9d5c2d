//! Splits an access by a gang into each member's share of it.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use warpcheck_alu::Mask;

use super::lanes::{Across, MEMBERS, MOST_THREADS, Members, across, common, for_each_thread, has, members_in};
use crate::interpret::access::Part;
use crate::memory::{LaneOffsets, Layout};

const MOST_KEPT: usize = 256;

/// Where each member's threads lie.
pub(super) struct Shares {
    pub members: Members,
    /// How far above the gang's lowest address each member's own lowest and highest lie.
    pub least: Across<u32>,
    pub most: Across<u32>,
    offsets: Offsets,
    /// If the gang's lanes have a layout: that of the first member's, of the first two members', and so on.
    layouts: Option<Box<Across<OnceLock<Arc<Layout>>>>>,
}

/// From each member's lowest address.
enum Offsets {
    Alike(Arc<Layout>),
    /// The gang's lanes, and a row for each thread.
    Unlike(Box<Mask>, Box<[Across<u32>]>),
}

/// Room for the threads of one member and their offsets.
pub(super) type OwnOffsets = Option<(Mask, [u32; MOST_THREADS])>;

/// The shares and layouts that have been worked out before.
#[derive(Default)]
pub(super) struct KnownShares {
    /// By the gang's layout.
    shares: FxHashMap<u64, Arc<Shares>>,
    /// By the offset of each thread, which is `u32::MAX` for an idle one.
    layouts: FxHashMap<[u32; MOST_THREADS], Arc<Layout>>,
}

impl Shares {
    #[inline(always)]
    pub fn of_member<'a>(&'a self, member: usize, room: &'a mut OwnOffsets) -> (&'a Mask, LaneOffsets<'a>) {
        let (lanes, offsets) = match &self.offsets {
            Offsets::Alike(layout) => (&layout.lanes, LaneOffsets::Regular(layout)),
            Offsets::Unlike(all, rows) => {
                let (lanes, offsets) = room.insert((Mask::EMPTY, [0; _]));
                for_each_thread(all, |thread, members| {
                    if has(members, member) {
                        lanes.insert(thread);
                        offsets[thread] = rows[thread][member];
                    }
                });
                (&*lanes, LaneOffsets::Scattered(&offsets[..rows.len().next_multiple_of(32)]))
            }
        };
        (lanes, if self.least[member] == self.most[member] { LaneOffsets::Uniform } else { offsets })
    }

    /// Leaves out the lanes that only repeat the last of so many members.
    pub fn layout(&self, members: usize) -> Option<&Arc<Layout>> {
        let layouts = self.layouts.as_ref()?;
        let all = layouts[MEMBERS - 1].get()?;
        let restrict = || Layout::of_active(&all.lanes.filter(|lane| lane % MEMBERS < members), &all.offsets);
        Some(layouts[members - 1].get_or_init(restrict))
    }

    /// About how much memory it takes, apart from a layout.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + if let Offsets::Unlike(_, rows) = &self.offsets { size_of_val(&**rows) } else { 0 }
    }
}

impl KnownShares {
    #[inline(always)]
    pub fn split(&mut self, part: &Part<'_>, threads: usize) -> Arc<Shares> {
        let layout = if let LaneOffsets::Regular(layout) = part.offsets { Some(layout) } else { None };
        if let Some(known) = layout.and_then(|layout| self.shares.get(&layout.id)) {
            return known.clone();
        }
        if self.shares.len().max(self.layouts.len()) == MOST_KEPT {
            *self = Self::default();
        }
        let ((least, most), members) = (bounds(part), members_in(part.lanes));
        let layouts = layout.map(|layout| {
            let layouts = Box::<Across<OnceLock<_>>>::default();
            layouts[MEMBERS - 1].get_or_init(|| layout.clone());
            layouts
        });
        let offsets = self.offsets(part, threads, members, &least);
        let shares = Arc::new(Shares { members, least, most, offsets, layouts });
        self.shares.extend(layout.map(|layout| (layout.id, shares.clone())));
        shares
    }

    #[inline(always)]
    fn offsets(&mut self, part: &Part<'_>, threads: usize, members: Members, least: &Across<u32>) -> Offsets {
        let relative = |thread: usize| {
            let mut offsets = *across(part.offsets.of_warp(thread / 2), thread);
            offsets.iter_mut().zip(least).for_each(|(offset, &least)| *offset = offset.wrapping_sub(least));
            offsets
        };
        let (mut offsets, mut are_alike) = ([u32::MAX; MOST_THREADS], true);
        for_each_thread(
            part.lanes,
            #[inline(always)]
            |thread, present| match common(&relative(thread), present).filter(|_| present == members) {
                Some(offset) => offsets[thread] = offset,
                None => are_alike = false,
            },
        );
        if !are_alike {
            return Offsets::Unlike(Box::new(*part.lanes), (0..threads).map(relative).collect());
        }
        let study = || {
            let lanes = (0..threads).filter(|&thread| offsets[thread] != u32::MAX).collect();
            Layout::of_active(&lanes, &offsets[..threads.next_multiple_of(32)])
        };
        Offsets::Alike(self.layouts.entry(offsets).or_insert_with(study).clone())
    }
}

/// The least and the greatest offset in each member.
#[inline(always)]
fn bounds(part: &Part<'_>) -> (Across<u32>, Across<u32>) {
    let (mut least, mut most) = ([u32::MAX; MEMBERS], [0; MEMBERS]);
    for_each_thread(
        part.lanes,
        #[inline(always)]
        |thread, members| {
            for (member, &offset) in across(part.offsets.of_warp(thread / 2), thread).iter().enumerate() {
                least[member] = least[member].min(if has(members, member) { offset } else { u32::MAX });
                most[member] = most[member].max(if has(members, member) { offset } else { 0 });
            }
        },
    );
    (least, most)
}
