// Each kernel uses an undefined value in another way. Under -G nothing is optimised away.
//@ flags: -G
#include <cstdio>

__global__ void unassigned(int *out, int limit) {
    int best;
    if (threadIdx.x < limit) best = 1;
    out[threadIdx.x] = best * 2; //~ uninitialized
}

__global__ void decides_address(int *out, const int *index) {
    out[index[threadIdx.x]] = 1; //~ uninitialized
}

__global__ void printed() {
    __shared__ float cell;
    printf("%f\n", cell); //~ uninitialized
}

__global__ void partial_warp(int *out, int n) {
    if (threadIdx.x >= n) return;
    int sum = 1;
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap); //~ uninitialized
    if (threadIdx.x == 0) *out = sum;
}

__global__ void past_local_array(int *out) {
    int values[4] = {1, 2, 3, 4};
    int *cursor = values;
    *out = cursor[5]; //~ out-of-bounds
}

int main() {
    int *out, *index;
    cudaMalloc(&out, 32 * sizeof(int));
    cudaMalloc(&index, 32 * sizeof(int));
    unassigned<<<1, 32>>>(out, 20);
    decides_address<<<1, 32>>>(out, index);
    printed<<<1, 1>>>();
    partial_warp<<<1, 32>>>(out, 20);
    past_local_array<<<1, 1>>>(out);
    cudaFree(out);
    cudaFree(index);
}
