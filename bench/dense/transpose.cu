// Transposes 2,016 rows of 2,016 floats through tiles in shared memory. The
// multiplier scales the rows.
#include "../bench.h"

constexpr int COLUMNS = 2016, TILE = 32, STEP = 8;

__global__ void transpose(float *out, const float *in, int rows) {
    __shared__ float tile[TILE][TILE + 1];
    const int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x;
    for (int y = threadIdx.y; y < TILE; y += STEP) tile[y][x] = in[(top + y) * COLUMNS + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += STEP) out[(left + y) * rows + top + x] = tile[x][y];
}

__attribute__((noinline)) void transpose_serial(float *out, const float *in, int rows) {
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < COLUMNS; column++) out[column * rows + row] = in[row * COLUMNS + column];
}

int main(int argc, char **argv) {
    const int rows = COLUMNS * work_scale(argc, argv), n = rows * COLUMNS;
    std::vector<float> in = random_floats(n, 1), expected(n);

    float *d_in = to_device(in), *d_out = device_alloc<float>(n);
    const dim3 grid(COLUMNS / TILE, rows / TILE), block(TILE, STEP);
    double kernel_s = time_kernels([&] { transpose<<<grid, block>>>(d_out, d_in, rows); });
    std::vector<float> out = to_host(d_out, n);
    for (float *buffer : {d_in, d_out}) CHECK(cudaFree(buffer));

    double serial_s = time_serial([&] { transpose_serial(expected.data(), in.data(), rows); });
    return report("transpose", kernel_s, serial_s, differences(out, expected));
}
