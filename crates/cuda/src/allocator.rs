//! The library's own heap. The program's `malloc` is usually AddressSanitizer's, which is slow and keeps what is freed.

use std::alloc::{GlobalAlloc, Layout};

use libmimalloc_sys::*;

/// Every block is aligned to this. Asking for it would push each large power of two into the next size, a quarter more.
const NATURAL_ALIGNMENT: usize = 8;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

struct MiMalloc;

// SAFETY: mimalloc's functions keep the contract of `malloc`, and give the alignment that is asked for.
unsafe impl GlobalAlloc for MiMalloc {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (size, align) = (layout.size(), layout.align());
        // SAFETY: any size and any power of two are allowed.
        unsafe { if align <= NATURAL_ALIGNMENT { mi_malloc(size) } else { mi_malloc_aligned(size, align) } }.cast()
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let (size, align) = (layout.size(), layout.align());
        // SAFETY: as above.
        unsafe { if align <= NATURAL_ALIGNMENT { mi_zalloc(size) } else { mi_zalloc_aligned(size, align) } }.cast()
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller got the block from this allocator.
        unsafe { mi_realloc_aligned(block.cast(), size, layout.align()) }.cast()
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: as above.
        unsafe { mi_free(block.cast()) }
    }
}
