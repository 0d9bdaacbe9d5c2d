// A 5 x 5 filter over a 2,048 x 1,024 image, clamped at its edges, in blocks of
// 16 x 16 threads. The multiplier scales the height.
#include "../bench.h"

constexpr int WIDTH = 2048, RADIUS = 2, SIDE = 2 * RADIUS + 1;

__host__ __device__ inline int clamped(int i, int count) { return i < 0 ? 0 : i < count ? i : count - 1; }

__host__ __device__ inline float filtered(const float *in, const float *weights, int x, int y, int height) {
    float sum = 0;
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            sum += weights[row * SIDE + column] *
                   in[clamped(y + row - RADIUS, height) * WIDTH + clamped(x + column - RADIUS, WIDTH)];
    return sum;
}

__global__ void convolve(float *out, const float *in, const float *weights, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    out[y * WIDTH + x] = filtered(in, weights, x, y, height);
}

__attribute__((noinline)) void convolve_serial(float *out, const float *in, const float *weights, int height) {
    for (int y = 0; y < height; y++)
        for (int x = 0; x < WIDTH; x++) out[y * WIDTH + x] = filtered(in, weights, x, y, height);
}

int main(int argc, char **argv) {
    const int height = 1024 * work_scale(argc, argv), n = height * WIDTH;
    std::vector<float> in = random_floats(n, 1), weights = random_floats(SIDE * SIDE, 2), expected(n);

    float *d_in = to_device(in), *d_weights = to_device(weights), *d_out = device_alloc<float>(n);
    const dim3 block(16, 16), grid(WIDTH / block.x, height / block.y);
    double kernel_s = time_kernels([&] { convolve<<<grid, block>>>(d_out, d_in, d_weights, height); });
    std::vector<float> out = to_host(d_out, n);
    for (float *buffer : {d_in, d_weights, d_out}) CHECK(cudaFree(buffer));

    double serial_s = time_serial([&] { convolve_serial(expected.data(), in.data(), weights.data(), height); });
    return report("convolution", kernel_s, serial_s, differences(out, expected, 1e-4f));
}
