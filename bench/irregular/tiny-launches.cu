// 4,000 steps of smoothing over 4,096 cells, a launch for each step. The
// multiplier scales the steps.
#include "../bench.h"
#include <utility>

constexpr int CELLS = 4096;

__host__ __device__ inline uint32_t smoothed(const uint32_t *in, int i) {
    return (in[(i + CELLS - 1) % CELLS] + 2 * in[i] + in[(i + 1) % CELLS]) / 4;
}

__global__ void smooth(uint32_t *out, const uint32_t *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = smoothed(in, i);
}

int main(int argc, char **argv) {
    const int steps = 4000 * work_scale(argc, argv);
    std::vector<uint32_t> start(CELLS), spare(CELLS), expected;
    uint32_t rng = 1;
    for (uint32_t &value : start) value = next_random(rng) >> 4;

    uint32_t *d_now = to_device(start), *d_next = device_alloc<uint32_t>(CELLS);
    double kernel_s = time_kernels([&] {
        for (int step = 0; step < steps; step++) {
            smooth<<<CELLS / 256, 256>>>(d_next, d_now);
            std::swap(d_now, d_next);
        }
    });
    std::vector<uint32_t> end = to_host(d_now, CELLS);
    for (uint32_t *buffer : {d_now, d_next}) CHECK(cudaFree(buffer));

    double serial_s = time_serial([&] { expected = start; }, [&] {
        for (int step = 0; step < steps; step++) {
            for (int i = 0; i < CELLS; i++) spare[i] = smoothed(expected.data(), i);
            expected.swap(spare);
        }
    });
    return report("tiny-launches", kernel_s, serial_s, differences(end, expected));
}
