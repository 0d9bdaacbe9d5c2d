//! Zeroed host memory that backs a buffer or a shadow. Pages that are never touched cost nothing.

use std::alloc::Layout;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::Region;
use super::mirrors::Mirror;

pub(super) const PAGE: u64 = 4096;
const ALIGNMENT: usize = 64;
/// Below this size the allocator is quicker than the kernel.
const SMALLEST_MAPPING: usize = 64 << 10;
/// Above this size a program may well touch only a few scattered pages, and huge ones would multiply its memory.
const LARGEST_WITH_HUGE_PAGES: usize = 1 << 30;

/// Host memory that the engine owns, or borrows from the program.
pub(crate) struct Storage {
    start: *mut u8,
    len: usize,
    source: Source,
}

enum Source {
    Allocator(Layout),
    Mapping,
    /// Pages of a mapping that the program sees too.
    Mirror(Arc<Mirror>),
    Program,
}

// SAFETY: the bytes are reached only as atomics, through `Region` or `words`.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Storage {
    pub fn zeroed(len: usize) -> Option<Self> {
        if len < SMALLEST_MAPPING {
            let layout = Layout::from_size_align(len.max(1), ALIGNMENT).ok()?;
            // SAFETY: the layout is not empty.
            let start = unsafe { std::alloc::alloc_zeroed(layout) };
            return (!start.is_null()).then(|| Self { start, len, source: Source::Allocator(layout) });
        }
        let start = map(0, len, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE)?;
        // A fork cannot use the device, and every page that it shared would be copied at its next write.
        // SAFETY: advice on our own mapping changes no contents.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_DONTFORK) };
        if len <= LARGEST_WITH_HUGE_PAGES {
            // SAFETY: advice on our own mapping changes no contents.
            unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
        }
        Some(Self { start, len, source: Source::Mapping })
    }

    pub fn holding(bytes: &[u8]) -> Option<Self> {
        Self::zeroed(bytes.len()).inspect(|storage| storage.region().write(0, bytes))
    }

    /// # Safety
    /// These bytes must start a page of the engine's side of `mirror`, and their pages be used for nothing else.
    pub(super) unsafe fn in_mirror(mirror: Arc<Mirror>, start: *mut u8, len: usize) -> Self {
        Self { start, len, source: Source::Mirror(mirror) }
    }

    /// Takes the bytes away from the program, unless they lie in one mapping with those of other buffers.
    pub fn revoke_mirror(&self) {
        if let Source::Mirror(mirror) = &self.source {
            mirror.revoke_if_single();
        }
    }

    /// # Safety
    /// The program must keep these bytes mapped while kernels use them.
    pub unsafe fn borrowed(address: u64, len: usize) -> Self {
        Self { start: address as *mut u8, len, source: Source::Program }
    }

    #[inline(always)]
    pub(crate) fn region(&self) -> Region<'_> {
        // SAFETY: the bytes live as long as `self`, which hands out no plain reference to them.
        unsafe { Region::new(self.start, self.len) }
    }

    #[inline(always)]
    pub fn words(&self) -> &[AtomicU64] {
        assert!(!matches!(self.source, Source::Program));
        // SAFETY: our own storage is aligned and initialised.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.len / 8) }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        match self.source {
            // SAFETY: allocated in `zeroed` with this layout.
            Source::Allocator(layout) => unsafe { std::alloc::dealloc(self.start, layout) },
            // SAFETY: our own mapping, which nothing borrows any more.
            Source::Mapping => drop(unsafe { libc::munmap(self.start.cast(), self.len) }),
            // SAFETY: this gives back our own pages of the mapping, which nothing borrows any more.
            Source::Mirror(_) => drop(unsafe { libc::madvise(self.start.cast(), self.len, libc::MADV_REMOVE) }),
            Source::Program => {}
        }
    }
}

/// Lanes that span fewer bytes than this are in the cache, or soon will be, and so are their bits in a shadow.
pub const FAR_FLUNG: u32 = 64 << 10;

/// Asks the processor to start fetching the cache line at any address.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing, whatever its address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address));
    }
}

/// Addresses without access rights, at `hint` if that is free.
pub(super) fn reserve(hint: u64, len: u64) -> Option<u64> {
    map(hint, len as usize, libc::PROT_NONE, libc::MAP_PRIVATE).map(|start| start as u64)
}

pub(super) fn map(hint: u64, len: usize, protection: i32, sharing: i32) -> Option<*mut u8> {
    let flags = sharing | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: without MAP_FIXED, a new mapping replaces nothing.
    let start =
        unsafe { libc::mmap(null_mut::<libc::c_void>().with_addr(hint as usize), len, protection, flags, -1, 0) };
    (start != libc::MAP_FAILED).then_some(start.cast())
}
