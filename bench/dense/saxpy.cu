// y += a * x over 4M floats, eight times in place. The multiplier scales the
// element count.
#include "../bench.h"

constexpr int PASSES = 8;

__global__ void saxpy(float *y, const float *x, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

__attribute__((noinline)) void saxpy_serial(float *y, const float *x, float a, int n) {
    for (int i = 0; i < n; i++) y[i] += a * x[i];
}

int main(int argc, char **argv) {
    const int n = (4 << 20) * work_scale(argc, argv);
    std::vector<float> x = random_floats(n, 1), start = random_floats(n, 2), expected;

    float *d_x = to_device(x), *d_y = to_device(start);
    double kernel_s = time_kernels([&] {
        for (int pass = 0; pass < PASSES; pass++) saxpy<<<(n + 255) / 256, 256>>>(d_y, d_x, 0.5f, n);
    });
    std::vector<float> y = to_host(d_y, n);
    for (float *buffer : {d_x, d_y}) CHECK(cudaFree(buffer));

    double serial_s = time_serial([&] { expected = start; }, [&] {
        for (int pass = 0; pass < PASSES; pass++) saxpy_serial(expected.data(), x.data(), 0.5f, n);
    });
    return report("saxpy", kernel_s, serial_s, differences(y, expected));
}
