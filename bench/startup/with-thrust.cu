// One small launch from a program that holds all the kernels of Thrust's sort and reduce.
#include "../bench.h"
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

int main(int argc, char **argv) {
    const bool sorts = work_scale(argc, argv) > 1;
    thrust::device_ptr<int> keys(device_alloc<int>(32));
    printf("launches=1 kernel_s=%.6f\n", time_kernels([&] { thrust::sequence(keys, keys + 32); }));
    if (sorts) {
        thrust::sort(keys, keys + 32);
        printf("%d\n", thrust::reduce(keys, keys + 32));
    }
    CHECK(cudaFree(keys.get()));
}
