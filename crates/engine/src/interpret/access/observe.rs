//! The one way in which an access reaches observers.

use warpcheck_alu::Mask;

use super::address::{Part, Request};
use super::extent::MemoryObject;
use crate::events::{Access, BlockObserver, Bulk, FloatAdd, Target};
use crate::ir::AccessKind;
use crate::memory::Region;

/// What only some kinds of access have to tell.
#[derive(Clone, Copy)]
pub(crate) struct Details<'a> {
    /// The lanes that wrote, if not all of them did.
    pub writers: Option<&'a Mask>,
    /// For a store, a byte of what a lane writes.
    pub new_byte: &'a dyn Fn(usize, u32) -> u8,
    pub bulk: Option<&'a Bulk<'a>>,
    pub float_add: Option<&'a FloatAdd<'a>>,
}

impl Details<'_> {
    pub const NONE: Self = Self { writers: None, new_byte: &|_, _| 0, bulk: None, float_add: None };
}

/// The observers that want to see weak reads of `target`, one bit each.
pub(crate) fn watchers_of(observers: &mut [Box<dyn BlockObserver>], target: Target<'_>, is_quiet: bool) -> u32 {
    let wants = |(index, observer): (u32, &mut Box<dyn BlockObserver>)| {
        u32::from(!observer.ignores_plain_reads(target, is_quiet)) << index
    };
    (0..).zip(observers).map(wants).sum()
}

impl<'a> Part<'a> {
    /// Tells the observers, and then gives a buffer that is written a new version.
    #[inline(always)]
    pub fn show(
        &self,
        request: Request<'_>,
        region: Option<Region<'_>>,
        details: Details<'_>,
        observers: &mut [Box<dyn BlockObserver>],
    ) {
        self.tell(request, region, details, observers);
        if let (MemoryObject::Global(buffer), AccessKind::Write | AccessKind::Atomic) = (self.object, request.kind) {
            buffer.note_write();
        }
    }

    /// Tells the observers that want to know. `region` holds the object's bytes.
    #[inline(always)]
    fn tell(
        &self,
        request: Request<'_>,
        region: Option<Region<'_>>,
        details: Details<'_>,
        observers: &mut [Box<dyn BlockObserver>],
    ) {
        if self.watchers == 0 {
            return;
        }
        let Some(access) = &self.as_access(request, region, details) else { return };
        for (_, observer) in observers.iter_mut().enumerate().filter(|(index, _)| self.watchers >> index & 1 != 0) {
            match details.bulk {
                Some(bulk) => observer.bulk_access(bulk, access),
                None => observer.access(access),
            }
        }
    }

    /// What observers see of it. Local memory and parameters are left out, since no other thread can write them.
    #[inline(always)]
    pub fn as_access(
        &self,
        request: Request<'_>,
        region: Option<Region<'a>>,
        details: Details<'a>,
    ) -> Option<Access<'a>> {
        let target = match self.object {
            MemoryObject::Global(buffer) => Target::Global(buffer),
            MemoryObject::Shared(array) => Target::Shared(*array as u32),
            _ => return None,
        };
        Some(Access {
            site: request.site,
            kind: request.kind,
            strength: request.memory.strength,
            target,
            lanes: self.lanes,
            size: request.size,
            span: self.start..self.start + u64::from(self.highest) + u64::from(request.size),
            offsets: self.offsets,
            writers: details.writers.unwrap_or(self.lanes),
            new_byte: details.new_byte,
            float_add: details.float_add,
            memory: region?,
        })
    }
}
