// CUB's radix sort of 1M keys, against a serial radix sort by bytes. The
// multiplier scales the keys.
#include "../bench.h"
#include <cub/device/device_radix_sort.cuh>

__attribute__((noinline)) void sort_serial(std::vector<uint32_t> &keys, std::vector<uint32_t> &spare) {
    for (int shift = 0; shift < 32; shift += 8) {
        size_t starts[257] = {};
        for (uint32_t key : keys) starts[(key >> shift & 255) + 1]++;
        for (int digit = 0; digit < 256; digit++) starts[digit + 1] += starts[digit];
        for (uint32_t key : keys) spare[starts[key >> shift & 255]++] = key;
        keys.swap(spare);
    }
}

int main(int argc, char **argv) {
    const int n = (1 << 20) * work_scale(argc, argv);
    std::vector<uint32_t> keys(n), spare(n), expected;
    uint32_t rng = 1;
    for (uint32_t &key : keys) key = next_random(rng);

    uint32_t *d_keys = to_device(keys), *d_sorted = device_alloc<uint32_t>(n);
    size_t bytes = 0;
    CHECK(cub::DeviceRadixSort::SortKeys(nullptr, bytes, d_keys, d_sorted, n));
    char *d_scratch = device_alloc<char>(bytes);
    double kernel_s = time_kernels([&] { CHECK(cub::DeviceRadixSort::SortKeys(d_scratch, bytes, d_keys, d_sorted, n)); });
    std::vector<uint32_t> sorted = to_host(d_sorted, n);
    for (void *buffer : std::vector<void *>{d_keys, d_sorted, d_scratch}) CHECK(cudaFree(buffer));

    double serial_s = time_serial([&] { expected = keys; }, [&] { sort_serial(expected, spare); });
    return report("radix-sort", kernel_s, serial_s, differences(sorted, expected));
}
