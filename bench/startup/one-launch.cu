// The least that a program can do, to time warpcheck's own start.
#include "../bench.h"

__global__ void fill(int *out) { out[threadIdx.x] = threadIdx.x; }

int main(int argc, char **argv) {
    work_scale(argc, argv);
    int *out = device_alloc<int>(32);
    printf("launches=1 kernel_s=%.6f\n", time_kernels([&] { fill<<<1, 32>>>(out); }));
    CHECK(cudaFree(out));
}
