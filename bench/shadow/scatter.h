// Stores through a random permutation, so that no two neighbouring elements are
// written by neighbouring threads.
#pragma once

#include "../bench.h"

// A permutation of the numbers below `n`, a multiple of 2^20. Computing it keeps
// a table of indices, which needs no shadow, out of the device's bytes.
__host__ __device__ inline uint32_t shuffled(uint32_t i, uint32_t n) {
    uint32_t low = i * 0x9e3779b1 & 0xfffff;
    low = (low ^ low >> 10) * 0x85ebca6b & 0xfffff;
    low ^= low >> 9;
    return ((i >> 20) + low) % (n >> 20) << 20 | low;
}

template <class T> __global__ void scatter(T *out, uint32_t n) {
    uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    out[shuffled(i, n)] = T(i);
}

template <class T> __attribute__((noinline)) void scatter_serial(T *out, uint32_t n) {
    for (uint32_t i = 0; i < n; i++) out[shuffled(i, n)] = T(i);
}

template <class T> int run_scatter(const char *name, uint32_t n) {
    std::vector<T> expected(n);
    T *d_out = device_alloc<T>(n);
    double kernel_s = time_kernels([&] { scatter<<<n / 256, 256>>>(d_out, n); });
    std::vector<T> out = to_host(d_out, n);
    CHECK(cudaFree(d_out));

    double serial_s = time_serial([&] { scatter_serial(expected.data(), n); });
    return report(name, kernel_s, serial_s, differences(out, expected));
}
