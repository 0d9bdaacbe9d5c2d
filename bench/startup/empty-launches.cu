// The cost of a launch that does nothing.
#include "../bench.h"

__global__ void nothing() {}

int main(int argc, char **argv) {
    const int launches = 20000 * work_scale(argc, argv);
    double kernel_s = time_kernels([&] {
        for (int i = 0; i < launches; i++) nothing<<<1, 32>>>();
    });
    printf("launches=%d kernel_s=%.6f\n", launches, kernel_s);
}
