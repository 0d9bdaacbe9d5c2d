// Each of 4M words is read by six threads of a block chosen at random, on
// average, and after a barrier is written by another. The multiplier scales the
// words.
#include "../bench.h"

constexpr uint32_t BLOCK = 256, SHARE = 16, TILE = BLOCK * SHARE, READS = 6 * SHARE;

__host__ __device__ inline uint32_t sample(const uint32_t *tile, uint32_t thread) {
    uint32_t rng = thread * 0x9e3779b1 | 1, sum = 0;
    for (uint32_t read = 0; read < READS; read++) sum += tile[next_random(rng) % TILE];
    return sum;
}

__host__ __device__ inline void spread(uint32_t *tile, uint32_t thread, uint32_t sum) {
    for (uint32_t k = 0; k < SHARE; k++) tile[(k * BLOCK + thread) * 1237 % TILE] = sum + k;
}

__global__ void mix(uint32_t *words) {
    uint32_t *tile = words + blockIdx.x * TILE, sum = sample(tile, blockIdx.x * BLOCK + threadIdx.x);
    __syncthreads();
    spread(tile, threadIdx.x, sum);
}

__attribute__((noinline)) void mix_serial(uint32_t *words, uint32_t blocks) {
    for (uint32_t block = 0; block < blocks; block++) {
        uint32_t *tile = words + block * TILE, sums[BLOCK];
        for (uint32_t thread = 0; thread < BLOCK; thread++) sums[thread] = sample(tile, block * BLOCK + thread);
        for (uint32_t thread = 0; thread < BLOCK; thread++) spread(tile, thread, sums[thread]);
    }
}

int main(int argc, char **argv) {
    const uint32_t n = (4 << 20) * work_scale(argc, argv);
    std::vector<uint32_t> start(n), expected;
    uint32_t rng = 1;
    for (uint32_t &word : start) word = next_random(rng);

    uint32_t *d_words = to_device(start);
    double kernel_s = time_kernels([&] { mix<<<n / TILE, BLOCK>>>(d_words); });
    std::vector<uint32_t> words = to_host(d_words, n);
    CHECK(cudaFree(d_words));

    double serial_s = time_serial([&] { expected = start; }, [&] { mix_serial(expected.data(), n / TILE); });
    return report("many-readers", kernel_s, serial_s, differences(words, expected));
}
