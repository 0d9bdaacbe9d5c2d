// Faults in shared-memory loads that had been right many times before, or that only a far branch conflicts with.
#include <cstdio>

__global__ void last_round_overruns(float *out, int rounds) {
    __shared__ float tile[8][40];
    for (int x = threadIdx.x; x < 40; x += 32) tile[threadIdx.y][x] = x;
    __syncthreads();
    float sum = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) sum += tile[threadIdx.y][threadIdx.x + round]; //~ out-of-bounds
    out[threadIdx.y * 32 + threadIdx.x] = sum;
}

__global__ void last_block_leaves_a_hole(float *out) {
    __shared__ float tile[64];
    if (blockIdx.x < 5 || threadIdx.x != 7) tile[threadIdx.x] = 1;
    __syncthreads();
    out[blockIdx.x * 64 + threadIdx.x] = 2 * tile[threadIdx.x ^ 32]; //~ uninitialized
}

__global__ void write_comes_round_the_loop(float *out, int rounds) {
    __shared__ float tile[64];
    float sum = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        tile[threadIdx.x] = sum + round; //~ data-race
        __syncthreads();
        sum += tile[threadIdx.x ^ 32]; //~ data-race
    }
    out[threadIdx.x] = sum;
}

__global__ void write_is_in_the_other_branch(float *out) {
    __shared__ float tile[64];
    tile[threadIdx.x] = 1;
    __syncthreads();
    if (threadIdx.x < 32) {
        out[threadIdx.x] = tile[threadIdx.x + 32]; //~ data-race
        return;
    }
    tile[threadIdx.x] = out[threadIdx.x] + 5; //~ data-race
}

int main() {
    float *out;
    cudaMalloc(&out, 6 * 64 * sizeof(float));
    last_round_overruns<<<1, dim3(32, 8)>>>(out, 10);
    last_block_leaves_a_hole<<<6, 64>>>(out);
    write_comes_round_the_loop<<<1, 64>>>(out, 3);
    write_is_in_the_other_branch<<<1, 64>>>(out);
    cudaFree(out);
}
