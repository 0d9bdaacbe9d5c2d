// A bulk copy or a product goes on after its instruction, and nothing but its own wait ends it.
//@ flags: -arch=sm_90a
#include "../pass/asynchronous.h"

__global__ void barrier_for_wait(const int *in, int *out) {
    __shared__ alignas(16) int tile[64];
    __shared__ Barrier full;
    if (threadIdx.x == 0) full.set_up(1), full.expect(sizeof tile), load(tile, in, sizeof tile, full);
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x];  //~ data-race
}

__global__ void refilled_early(const int *in, int *out) {
    __shared__ alignas(16) int tile[64];
    __shared__ Barrier full;
    if (threadIdx.x == 0) full.set_up(1);
    __syncthreads();
    for (int step = 0; step < 2; step++) {
        if (threadIdx.x == 0) full.expect(sizeof tile), load(tile, in + step * 64, sizeof tile, full);  //~ data-race
        full.wait(step);
        out[step * 64 + threadIdx.x] = tile[threadIdx.x];
    }
}

__global__ void only_the_source_is_free(int *out) {
    __shared__ alignas(16) int tile[64];
    tile[threadIdx.x] = 1;
    proxy_fence();
    __syncthreads();
    if (threadIdx.x == 0) store(out, tile, sizeof tile), commit_copies(), await_sources();
    __syncthreads();
    tile[threadIdx.x] = 2;
    out[64 + threadIdx.x] = out[threadIdx.x];  //~ data-race
}

__global__ void no_proxy_fence(int *out) {
    __shared__ alignas(16) int tile[64];
    tile[threadIdx.x] = 1;  //~ data-race
    __syncthreads();
    if (threadIdx.x == 0) store(out, tile, sizeof tile), commit_copies(), await_copies();
}

__global__ void product_still_reads(float *out) {
    __shared__ alignas(128) int tile[512];
    for (int i = threadIdx.x; i < 512; i += 128) tile[i] = 0;
    proxy_fence();
    __syncthreads();
    float d[4] = {};
    uint64_t descriptor = (in_shared(tile) & 0x3ffff) >> 4 | 8 << 16 | 16ull << 32;
    INSTRUCTION("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
                "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;"
                : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(descriptor));
    __syncthreads();
    tile[threadIdx.x] = 1;  //~ data-race
    INSTRUCTION("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]) :);
    out[threadIdx.x] = d[0];
}

int main() {
    int *in, *out;
    cudaMalloc(&in, 512), cudaMalloc(&out, 512);
    cudaMemset(in, 0, 512);
    barrier_for_wait<<<1, 64>>>(in, out);
    refilled_early<<<1, 64>>>(in, out);
    only_the_source_is_free<<<1, 64>>>(out);
    no_proxy_fence<<<1, 64>>>(out);
    product_still_reads<<<1, 128>>>(reinterpret_cast<float *>(out));
    cudaFree(in), cudaFree(out);
}
