// The Mandelbrot set on 512 by 512 points: neighbouring threads leave the loop at
// different times. The multiplier scales the rows.
#include "../bench.h"

constexpr int WIDTH = 512, MOST_STEPS = 256;

__host__ __device__ inline int steps_to_escape(int column, int row, int rows) {
    const float c_re = 3.0f * column / WIDTH - 2, c_im = 2.4f * row / rows - 1.2f;
    float re = 0, im = 0;
    int steps = 0;
    for (; steps < MOST_STEPS && re * re + im * im < 4; steps++) {
        float next_re = re * re - im * im + c_re;
        im = 2 * re * im + c_im;
        re = next_re;
    }
    return steps;
}

__global__ void escape(int *out, int rows) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    out[row * WIDTH + column] = steps_to_escape(column, row, rows);
}

int main(int argc, char **argv) {
    const int rows = 512 * work_scale(argc, argv), n = rows * WIDTH;
    int *d_out = device_alloc<int>(n);
    double kernel_s = time_kernels([&] { escape<<<dim3(WIDTH / 16, rows / 16), dim3(16, 16)>>>(d_out, rows); });
    std::vector<int> out = to_host(d_out, n), expected(n);
    CHECK(cudaFree(d_out));

    double serial_s = time_serial([&] {
        for (int i = 0; i < n; i++) expected[i] = steps_to_escape(i % WIDTH, i / WIDTH, rows);
    });
    // The device fuses multiplies with adds, which moves a few points on the set's edge.
    size_t moved = differences(out, expected);
    return report("escape-time", kernel_s, serial_s, moved > n / 100 ? moved : 0);
}
