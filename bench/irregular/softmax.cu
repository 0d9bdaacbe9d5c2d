// Softmax over 4K rows of 512 half-precision numbers, a warp for each row. The
// multiplier scales the rows.
#include "../bench.h"
#include <cmath>
#include <cuda_fp16.h>

constexpr int COLUMNS = 512, WARPS = 8;

__global__ void softmax(__half *out, const __half *in) {
    const size_t start = size_t(blockIdx.x * WARPS + threadIdx.x / 32) * COLUMNS;
    const int lane = threadIdx.x % 32;
    float largest = -INFINITY, total = 0;
    for (int i = lane; i < COLUMNS; i += 32) largest = fmaxf(largest, __half2float(in[start + i]));
    for (int step = 16; step > 0; step /= 2) largest = fmaxf(largest, __shfl_xor_sync(0xffffffffu, largest, step));
    for (int i = lane; i < COLUMNS; i += 32) total += __expf(__half2float(in[start + i]) - largest);
    for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(0xffffffffu, total, step);
    for (int i = lane; i < COLUMNS; i += 32)
        out[start + i] = __float2half(__expf(__half2float(in[start + i]) - largest) / total);
}

__attribute__((noinline)) void softmax_serial(__half *out, const __half *in) {
    float row[COLUMNS], largest = -INFINITY, total = 0;
    for (int i = 0; i < COLUMNS; i++) row[i] = __half2float(in[i]);
    for (float value : row) largest = value > largest ? value : largest;
    for (float &value : row) total += value = expf(value - largest);
    for (int i = 0; i < COLUMNS; i++) out[i] = __float2half(row[i] / total);
}

int main(int argc, char **argv) {
    const int rows = 4096 * work_scale(argc, argv), n = rows * COLUMNS;
    std::vector<__half> in(n), expected(n);
    uint32_t rng = 1;
    for (__half &value : in) value = __float2half(next_random(rng) % 1024 / 256.0f);

    __half *d_in = to_device(in), *d_out = device_alloc<__half>(n);
    double kernel_s = time_kernels([&] { softmax<<<rows / WARPS, WARPS * 32>>>(d_out, d_in); });
    std::vector<__half> out = to_host(d_out, n);
    for (__half *buffer : {d_in, d_out}) CHECK(cudaFree(buffer));

    double serial_s = time_serial([&] {
        for (int start = 0; start < n; start += COLUMNS) softmax_serial(&expected[start], &in[start]);
    });
    size_t mismatches = 0;
    for (int i = 0; i < n; i++) mismatches += !(fabsf(__half2float(out[i]) / __half2float(expected[i]) - 1) < 0.002f);
    return report("softmax", kernel_s, serial_s, mismatches);
}
