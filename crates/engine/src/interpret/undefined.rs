//! Where undefined values start, and the uses of them that are faults.

use warpcheck_alu::Mask;

use super::access::{MemoryObject, Part, object_at};
use super::interpreter::{Interpreter, Step};
use crate::events::{FaultKind, SourceKind, UndefinedUse};
use crate::ir::{Site, Source};
use crate::memory::{ByteState, UNWRITTEN, WRITTEN};
use crate::random::mix;
use crate::values::{Beside, UndefinedBits, UndefinedLanes};

impl Interpreter<'_> {
    #[inline]
    pub fn undefine(&mut self, step: Step<'_>) {
        for &output in &step.instruction.outputs {
            let cause = self.caches.causes.intern(step.site, SourceKind::UnsetRegister, 0, || None);
            self.set_uniform(step, output, 0);
            let undefined = UndefinedBits {
                noise: mix(step.site.0.into(), output.into()),
                beside: Beside::Fill,
                ..UndefinedBits::new(cause)
            };
            self.block.registers.mark_undefined(output, Some(UndefinedLanes::uniform(step.lanes, undefined)));
        }
    }

    /// What the result of a meaningless operation is in a lane, if an observer holds it to be one, or may.
    pub fn meaningless(&mut self, site: Site, kind: SourceKind, lane: usize) -> Option<UndefinedBits> {
        let ask =
            || self.launch.is_gang || self.block.observers.iter_mut().any(|observer| observer.is_undefined(site, kind));
        self.caches.is_undefined.entry((site, kind)).or_insert_with(ask).then(|| {
            let cause = self.caches.causes.intern(site, kind, 0, || None);
            UndefinedBits { noise: mix(site.0.into(), lane as u64), ..UndefinedBits::new(cause) }.computed()
        })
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
        let shadow = self.block.registers.undefined_lanes(source, lanes)?.restricted(lanes);
        self.report_undefined_lanes(site, &shadow, sink);
        // What is loaded through such an address is excused in turn. A store says so for itself.
        self.block.is_abandoned |= self.launch.abandons_blocks && sink != UndefinedUse::Address;
        // The same value would be reported again at each later use.
        self.block
            .registers
            .mark_undefined(source.slot()?, Some(UndefinedLanes::uniform(&shadow.lanes, UndefinedBits::EXCUSED)));
        Some(Box::new(shadow.lanes))
    }

    /// Raises one fault for each cause.
    #[cold]
    pub fn report_undefined_lanes(&mut self, site: Site, shadow: &UndefinedLanes, sink: UndefinedUse) {
        let mut rest = shadow.lanes;
        while let Some(undefined) = rest.first_lane().and_then(|lane| shadow.get(lane)) {
            let lanes = rest.filter(|lane| shadow.get(lane).is_some_and(|other| other.cause == undefined.cause));
            rest.remove_all(&lanes);
            if let Some(source) = self.caches.causes.source(undefined) {
                self.fault(site, &lanes, FaultKind::Undefined { sink, source });
            }
        }
    }

    pub fn report_undefined(&mut self, site: Site, lane: usize, undefined: UndefinedBits, sink: UndefinedUse) {
        self.report_undefined_lanes(site, &UndefinedLanes::uniform(&Mask::single(lane), undefined), sink);
    }

    /// Local memory answers this itself, as it loads.
    #[inline(always)]
    pub(super) fn is_defined(&self, part: &Part<'_>, size: u32) -> bool {
        match part.object {
            MemoryObject::Global(buffer) => buffer.gaps().is_none_or(|gaps| {
                let footprint = part.footprint(size);
                gaps.are_defined(&footprint) || buffer.has_host_set(&footprint)
            }),
            MemoryObject::Shared(array) => self.block.shared[*array].is_written(&part.footprint(size)),
            MemoryObject::Local(_) | MemoryObject::Parameters => true,
        }
    }

    /// [`Self::undefined_at`] for each lane of the part.
    pub fn undefined_in(&mut self, site: Site, part: &Part<'_>, skip: u32, size: u32) -> Option<Box<UndefinedLanes>> {
        UndefinedLanes::collect(part.lanes, |lane| self.undefined_at(site, part, lane, skip, size))
    }

    /// The undefined bits of `size` bytes that lie `skip` bytes into a lane's access.
    pub(super) fn undefined_at(
        &mut self,
        site: Site,
        part: &Part<'_>,
        lane: usize,
        skip: u32,
        size: u32,
    ) -> Option<UndefinedBits> {
        let offset = part.offset(lane) + u64::from(skip);
        let states = match part.object {
            MemoryObject::Global(buffer) => {
                buffer.notice_host_stores(offset..offset + u64::from(size));
                let gaps = buffer.gaps().filter(|gaps| !gaps.is_defined(offset..offset + u64::from(size)))?;
                let state = |byte| match gaps.state(byte) {
                    ByteState::Defined => WRITTEN,
                    ByteState::Undefined => UNWRITTEN,
                    ByteState::Excused => UndefinedBits::EXCUSED.byte_state(0),
                };
                (offset..offset + u64::from(size)).rfold(0, |states, byte| states << 8 | u64::from(state(byte)))
            }
            MemoryObject::Shared(array) => self.block.shared[*array].states(offset, size),
            MemoryObject::Local(_) => self.block.local.states(offset, size, lane),
            MemoryObject::Parameters => return None,
        };
        let mut unwritten = None;
        let undefined = UndefinedBits::of_bytes(states, size, || {
            *unwritten.get_or_insert_with(|| {
                let base = match part.object {
                    MemoryObject::Local(index) => {
                        self.caches.local_objects.get(*index).map_or(0, |object| object.start.into())
                    }
                    _ => 0,
                };
                let mut causes = std::mem::take(&mut self.caches.causes);
                let object = || Some(object_at(self.launch, self.block, self.caches, part.address)?.0);
                let cause =
                    causes.intern(site, SourceKind::Load(part.object.space()), part.address - part.start, object);
                self.caches.causes = causes;
                UndefinedBits { offset: i32::try_from(offset - base).ok(), ..UndefinedBits::new(cause) }
            })
        })?;
        let place = part.place(lane, skip);
        Some(UndefinedBits { noise: self.block.noise.load(place), loaded_from: place as u32, ..undefined })
    }
}
