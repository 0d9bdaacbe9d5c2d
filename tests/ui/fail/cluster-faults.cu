// Each kernel misuses its cluster in one way.
//@ flags: -G
#include "clusters.h"

__global__ void __cluster_dims__(2, 1, 1) no_sync_at_the_start(int *out) {
    __shared__ int inbox[32];
    in_rank(inbox, RANK ^ 1)[threadIdx.x] = 1;  //~ data-race
    CLUSTER_SYNC();
    out[blockIdx.x * 32 + threadIdx.x] = inbox[threadIdx.x];
}

__global__ void __cluster_dims__(2, 1, 1) no_sync_at_the_end(int *out, unsigned owner) {
    __shared__ int table[32];
    table[threadIdx.x] = 2;
    CLUSTER_SYNC();
    out[blockIdx.x * 32 + threadIdx.x] = in_rank(table, owner)[threadIdx.x];  //~ use-after-free
}

__global__ void __cluster_dims__(2, 1, 1) block_barrier_only(int *out) {
    __shared__ int table[32];
    table[threadIdx.x] = 0;
    CLUSTER_SYNC();
    table[threadIdx.x] = 3;  //~ data-race
    __syncthreads();
    out[blockIdx.x * 32 + threadIdx.x] = in_rank(table, RANK ^ 1)[threadIdx.x];
    CLUSTER_SYNC();
}

__global__ void __cluster_dims__(2, 1, 1) neighbour_of_the_last(int *out) {
    __shared__ int table[32];
    table[threadIdx.x] = 4;
    CLUSTER_SYNC();
    out[blockIdx.x * 32 + threadIdx.x] = in_rank(table, RANK + 1)[threadIdx.x];  //~ out-of-bounds
    CLUSTER_SYNC();
}

__global__ void __cluster_dims__(2, 1, 1) scope_too_narrow(int *out) {
    asm volatile("red.relaxed.cluster.add.u32 [%0], 1;" ::"l"(out) : "memory");  //~ data-race
}

int main() {
    int *out;
    cudaMalloc(&out, 128 * sizeof(int));
    no_sync_at_the_start<<<4, 32>>>(out);
    // The owner is the first block to leave in one launch, and the last in the other.
    no_sync_at_the_end<<<2, 32>>>(out, 0);
    no_sync_at_the_end<<<2, 32>>>(out, 1);
    block_barrier_only<<<4, 32>>>(out);
    neighbour_of_the_last<<<4, 32>>>(out);
    scope_too_narrow<<<4, 1>>>(out);
    cudaFree(out);
}
