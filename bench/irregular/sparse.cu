// y = A x for a sparse matrix of 256K ragged rows, one thread a row. Most rows
// are short and one in 64 is long. The multiplier scales the rows.
#include "../bench.h"

__host__ __device__ inline int row_product(int row, const int *starts, const int *columns, const int *values, const int *x) {
    int sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
    return sum;
}

__global__ void multiply(int *y, const int *starts, const int *columns, const int *values, const int *x, int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) y[row] = row_product(row, starts, columns, values, x);
}

int main(int argc, char **argv) {
    const int rows = (256 << 10) * work_scale(argc, argv);
    std::vector<int> starts{0}, columns, values, x(rows), expected(rows);
    uint32_t rng = 1;
    for (int row = 0; row < rows; row++) {
        const int longest = next_random(rng) % 64 == 0 ? 256 : 20;
        for (int left = next_random(rng) % longest; left > 0; left--) {
            columns.push_back(next_random(rng) % rows);
            values.push_back(next_random(rng) % 9);
        }
        starts.push_back(columns.size());
        x[row] = next_random(rng) % 100;
    }

    int *d_starts = to_device(starts), *d_columns = to_device(columns), *d_values = to_device(values);
    int *d_x = to_device(x), *d_y = device_alloc<int>(rows);
    double kernel_s = time_kernels([&] { multiply<<<rows / 256, 256>>>(d_y, d_starts, d_columns, d_values, d_x, rows); });
    std::vector<int> y = to_host(d_y, rows);
    for (int *buffer : {d_starts, d_columns, d_values, d_x, d_y}) CHECK(cudaFree(buffer));

    double serial_s = time_serial([&] {
        for (int row = 0; row < rows; row++)
            expected[row] = row_product(row, starts.data(), columns.data(), values.data(), x.data());
    });
    return report("sparse", kernel_s, serial_s, differences(y, expected));
}
