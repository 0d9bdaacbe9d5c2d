// Correct idioms that only show their odd sides under -G.
//@ flags: -G
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cstdio>

namespace cg = cooperative_groups;

__device__ unsigned long long product = 1;
__device__ int totals[3];

// Tiles wider than a warp meet in shared memory that the system reserves.
__global__ void wide_tiles() {
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    int sum = cg::reduce(tile, (int)threadIdx.x, cg::plus<int>());
    if (tile.thread_rank() == 0) atomicAdd(&totals[0], sum);
}

__global__ void multiply_by_swapping() {
    unsigned long long old = product, guess;
    do {
        guess = old;
        old = atomicCAS(&product, guess, guess * 2);
    } while (old != guess);
}

// Undefined values that are multiplied by zero, or added and taken away again.
__global__ void undefined_terms_vanish(int valid) {
    __shared__ int cell[32];
    int t = threadIdx.x;
    if (t < valid) cell[t] = t;
    int own = cell[t], inclusive = own + 1;
    atomicAdd(&totals[1], own * (t < valid));
    atomicAdd(&totals[2], inclusive - own);
}

int main() {
    wide_tiles<<<2, 128>>>();
    multiply_by_swapping<<<2, 10>>>();
    undefined_terms_vanish<<<1, 32>>>(20);
    int host[3];
    unsigned long long doubled;
    cudaMemcpyFromSymbol(host, totals, sizeof host);
    cudaMemcpyFromSymbol(&doubled, product, sizeof doubled);
    printf("%d %llu %d %d\n", host[0], doubled, host[1], host[2]);
}
