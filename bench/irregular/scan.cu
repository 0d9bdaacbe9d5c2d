// CUB's inclusive sum of 8M ints, whose blocks wait for those before them. The
// multiplier scales the element count.
#include "../bench.h"
#include <cub/device/device_scan.cuh>
#include <numeric>

int main(int argc, char **argv) {
    const int n = (8 << 20) * work_scale(argc, argv);
    std::vector<int> in(n), expected(n);
    uint32_t rng = 1;
    for (int &value : in) value = int(next_random(rng) % 201) - 100;

    int *d_in = to_device(in), *d_out = device_alloc<int>(n);
    size_t bytes = 0;
    CHECK(cub::DeviceScan::InclusiveSum(nullptr, bytes, d_in, d_out, n));
    char *d_scratch = device_alloc<char>(bytes);
    double kernel_s = time_kernels([&] { CHECK(cub::DeviceScan::InclusiveSum(d_scratch, bytes, d_in, d_out, n)); });
    std::vector<int> out = to_host(d_out, n);
    for (void *buffer : std::vector<void *>{d_in, d_out, d_scratch}) CHECK(cudaFree(buffer));

    double serial_s = time_serial([&] { std::partial_sum(in.begin(), in.end(), expected.begin()); });
    return report("scan", kernel_s, serial_s, differences(out, expected));
}
