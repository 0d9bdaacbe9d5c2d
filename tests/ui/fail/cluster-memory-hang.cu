// Another block's arrays have bounds and undefined bytes too, and a cluster's barrier needs every thread.
#include <cooperative_groups.h>

namespace cg = cooperative_groups;

__global__ void __cluster_dims__(2, 1, 1) halo(int *out) {
    __shared__ int row[32], spare[32];
    auto cluster = cg::this_cluster();
    row[threadIdx.x] = 1;
    if (cluster.block_rank() == 0) spare[threadIdx.x] = 2;
    cluster.sync();
    unsigned other = cluster.block_rank() ^ 1;
    out[blockIdx.x * 32 + threadIdx.x] = cluster.map_shared_rank(row, other)[threadIdx.x + 1];  //~ out-of-bounds
    out[64 + blockIdx.x * 32 + threadIdx.x] = 3 * cluster.map_shared_rank(spare, other)[threadIdx.x];  //~ uninitialized
    cluster.sync();
}

__global__ void __cluster_dims__(2, 1, 1) relaxed_arrival(int *out) {
    out[blockIdx.x] = 1;  //~ data-race
    __cluster_barrier_arrive_relaxed();
    __cluster_barrier_wait();
    out[2 + blockIdx.x] = out[blockIdx.x ^ 1];
}

__global__ void __cluster_dims__(2, 1, 1) only_the_leader() {
    if (threadIdx.x == 0) cg::this_cluster().sync();  //~ deadlock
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
