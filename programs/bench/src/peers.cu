// What the programs are measured against. Each function starts its work on the default stream and does not wait.
#include <cstdint>
#include <cub/device/device_reduce.cuh>
#include <thrust/execution_policy.h>
#include <thrust/gather.h>

template <class Real> int sum(const Real *values, size_t count, Real *total, void *scratch, size_t scratch_bytes) {
    return cub::DeviceReduce::Sum(scratch, scratch_bytes, values, total, int(count));
}

template <class Real> int gather(const Real *source, size_t count, const int *map, Real *out) {
    thrust::gather(thrust::cuda::par_nosync, map, map + count, source, out);
    return cudaGetLastError();
}

// A thread a node, in place, with no walls.
template <class Real> __global__ void plain_step(Real *__restrict__ old, const Real *__restrict__ now, int side) {
    const int z = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, x = blockIdx.z;
    if (min(x, min(y, z)) < 1 || max(x, max(y, z)) > side - 2) return;
    const int plane = side * side, at = x * plane + y * side + z;
    const Real around = now[at - plane] + now[at + plane] + now[at - side] + now[at + side] + now[at - 1] + now[at + 1];
    old[at] = around * Real(1.0 / 3) - old[at];
}

template <class Real> int step(Real *old, size_t side, const Real *now) {
    const dim3 block(64, 4), grid((side + block.x - 1) / block.x, (side + block.y - 1) / block.y, side);
    plain_step<<<grid, block>>>(old, now, int(side));
    return cudaGetLastError();
}

// Every peer takes five words, so that the host needs one signature.
#define PEERS(precision, Real)                                                                                         \
    extern "C" int sum_##precision(const Real *values, size_t count, Real *total, void *scratch, size_t bytes) {       \
        return sum(values, count, total, scratch, bytes);                                                              \
    }                                                                                                                  \
    extern "C" int gather_##precision(const Real *source, size_t count, const int *map, Real *out, size_t) {           \
        return gather(source, count, map, out);                                                                        \
    }                                                                                                                  \
    extern "C" int step_##precision(Real *old, size_t side, const Real *now, size_t, size_t) {                         \
        return step(old, side, now);                                                                                   \
    }

PEERS(f32, float)
PEERS(f64, double)
