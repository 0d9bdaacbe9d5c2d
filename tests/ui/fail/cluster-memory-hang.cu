// Another block's arrays have bounds and undefined bytes too, and a cluster's barrier needs every thread.
#include "clusters.h"

__global__ void __cluster_dims__(2, 1, 1) halo(int *out) {
    __shared__ int row[32], spare[32];
    row[threadIdx.x] = 1;
    if (RANK == 0) spare[threadIdx.x] = 2;
    CLUSTER_SYNC();
    unsigned other = RANK ^ 1;
    out[blockIdx.x * 32 + threadIdx.x] = in_rank(row, other)[threadIdx.x + 1];  //~ out-of-bounds
    out[64 + blockIdx.x * 32 + threadIdx.x] = 3 * in_rank(spare, other)[threadIdx.x];  //~ uninitialized
    CLUSTER_SYNC();
}

__global__ void __cluster_dims__(2, 1, 1) relaxed_arrival(int *out) {
    out[blockIdx.x] = 1;  //~ data-race
    __cluster_barrier_arrive_relaxed();
    __cluster_barrier_wait();
    out[2 + blockIdx.x] = out[blockIdx.x ^ 1];
}

__global__ void __cluster_dims__(2, 1, 1) only_the_leader() {
    if (threadIdx.x == 0) CLUSTER_SYNC();  //~ deadlock
    __syncthreads();
}

int main() {
    int *out;
    cudaMalloc(&out, 128 * sizeof(int));
    halo<<<2, 32>>>(out);
    relaxed_arrival<<<2, 1>>>(out);
    only_the_leader<<<4, 64>>>();
    cudaFree(out);
}
