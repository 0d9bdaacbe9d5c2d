// What a program may tell warpcheck. In an ordinary GPU build all of this does nothing.
#pragma once

#include <stddef.h>

struct CUstream_st;

#ifdef __WARPCHECK__
extern "C" __attribute__((weak)) void *warpcheck_hand_out(void *piece, size_t bytes);
extern "C" __attribute__((weak)) void *warpcheck_take_back(void *pointer, CUstream_st *stream);
#endif

namespace warpcheck {

// For an allocator that cuts pieces from a large buffer: give out the pointer that this returns. The piece then has
// bounds of its own, and starts unwritten.
inline void *hand_out(void *piece, size_t bytes) {
#ifdef __WARPCHECK__
    if (warpcheck_hand_out) return warpcheck_hand_out(piece, bytes);
#endif
    return (void)bytes, piece;
}

// Ends the piece's life once the work already in `stream` is done, and returns the pointer that `hand_out` was given.
inline void *take_back(void *pointer, CUstream_st *stream = nullptr) {
#ifdef __WARPCHECK__
    if (warpcheck_take_back) return warpcheck_take_back(pointer, stream);
#endif
    return (void)stream, pointer;
}

}  // namespace warpcheck
