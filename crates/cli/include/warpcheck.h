// What a program may tell warpcheck. In an ordinary GPU build all of this does nothing.
//
//     warpcheck::reference("pressure", host_pointer, count);    // in the CPU version, after each step
//     warpcheck::compare("pressure", device_pointer, count);    // in the GPU version, after each step
//
// The k-th snapshots of a name are paired, whichever side runs first.
#pragma once

#include <stddef.h>

// The calls for C. `type` is "i8" to "i64", "u8" to "u64", "f16", "bf16", "f32" or "f64". Each of the `count` elements
// has `parts` numbers of that type: 1, or 2 for a complex number, or 4 for a float4.
#ifdef __ELF__
#ifdef __cplusplus
extern "C" {
#endif
__attribute__((weak)) int warpcheck_begin(void);
__attribute__((weak)) int warpcheck_reference(const char *name, const void *data, size_t count, const char *type,
                                              size_t parts);
__attribute__((weak)) int warpcheck_compare(const char *name, const void *data, size_t count, const char *type,
                                            size_t parts);
__attribute__((weak)) int warpcheck_tolerance(const char *name, double relative, double absolute);
#ifdef __cplusplus
}
#endif
#define WARPCHECK_IF_PRESENT(function, ...) ((void)(function && function(__VA_ARGS__)))
#else
#define WARPCHECK_IF_PRESENT(function, ...) ((void)0)
#endif

#define warpcheck_begin() WARPCHECK_IF_PRESENT(warpcheck_begin, )
#define warpcheck_reference(...) WARPCHECK_IF_PRESENT(warpcheck_reference, __VA_ARGS__)
#define warpcheck_compare(...) WARPCHECK_IF_PRESENT(warpcheck_compare, __VA_ARGS__)
#define warpcheck_tolerance(...) WARPCHECK_IF_PRESENT(warpcheck_tolerance, __VA_ARGS__)

// Launches are noted from the start of a program that compares, so that they can be run again to explain a difference.
#if !defined(__cplusplus) && defined(__ELF__)
__attribute__((constructor)) static void warpcheck_on_load(void) { warpcheck_begin(); }
#endif

#ifdef __cplusplus
#include <type_traits>
#include <utility>

struct __half;
struct __nv_bfloat16;
struct CUstream_st;

#ifdef __WARPCHECK__
extern "C" __attribute__((weak)) void *warpcheck_hand_out(void *piece, size_t bytes);
extern "C" __attribute__((weak)) void *warpcheck_take_back(void *pointer, CUstream_st *stream);
#endif

namespace warpcheck {
namespace detail {

// This is initialised before `main`, and only in a program that calls `compare`.
template <class T> struct Noting {
    static const bool has_begun;
};
template <class T> const bool Noting<T>::has_begun = (warpcheck_begin(), true);

template <class T, class = void> struct Number {
    static_assert(sizeof(T) == 0,
                  "warpcheck compares integers, halves, floats, doubles, and complex or vector types of them");
};
template <> struct Number<__half> {
    static const char *name() { return "f16"; }
};
template <> struct Number<__nv_bfloat16> {
    static const char *name() { return "bf16"; }
};
template <> struct Number<float> {
    static const char *name() { return "f32"; }
};
template <> struct Number<double> {
    static const char *name() { return "f64"; }
};
template <class T> struct Number<T, typename std::enable_if<std::is_integral<T>::value && sizeof(T) <= 8>::type> {
    static const char *name() {
        static const char *const names[2][4] = {{"u8", "u16", "u32", "u64"}, {"i8", "i16", "i32", "i64"}};
        return names[std::is_signed<T>::value][(sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4)];
    }
};
template <class T>
struct Number<T, typename std::enable_if<std::is_enum<T>::value>::type>
    : Number<typename std::underlying_type<T>::type> {};

// The type of T's parts, when they are all that T holds. Otherwise T itself. The overload of highest rank wins.
template <int N> struct Rank : Rank<N - 1> {};
template <> struct Rank<0> {};
template <class T, class P, size_t N> using Whole = typename std::enable_if<sizeof(T) == N * sizeof(P), P>::type;
template <class P> P alike(const P &, const P &, const P & = P(), const P & = P());
template <class T> auto part(const T &t, Rank<5>) -> Whole<T, decltype(alike(t.x, t.y, t.z, t.w)), 4>;
template <class T> auto part(const T &t, Rank<4>) -> Whole<T, decltype(alike(t.x, t.y, t.z)), 3>;
template <class T> auto part(const T &t, Rank<3>) -> Whole<T, decltype(alike(t.x, t.y)), 2>;
template <class T> auto part(const T &t, Rank<2>) -> Whole<T, decltype(alike(t.x, t.x)), 1>;
template <class T> auto part(const T &t, Rank<1>) -> Whole<T, decltype(alike(t.real(), t.imag())), 2>;
template <class T> T part(const T &, Rank<0>);
template <class T> using Part = decltype(part(std::declval<T>(), Rank<5>()));

} // namespace detail

template <class T> void reference(const char *name, const T *data, size_t count) {
    using Part = detail::Part<T>;
    warpcheck_reference(name, data, count, detail::Number<Part>::name(), sizeof(T) / sizeof(Part));
}

// It waits for the device. `data` may also be the host memory that a copy from the device has just filled.
template <class T> void compare(const char *name, const T *data, size_t count) {
    using Part = detail::Part<T>;
    (void)&detail::Noting<T>::has_begun;
    warpcheck_compare(name, data, count, detail::Number<Part>::name(), sizeof(T) / sizeof(Part));
}

// From now on `name` agrees where |gpu - cpu| <= absolute + relative * |cpu|, and its rounding is not estimated.
inline void tolerance(const char *name, double relative, double absolute = 0) {
    warpcheck_tolerance(name, relative, absolute);
}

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

} // namespace warpcheck
#endif
