// Each kernel has nearly all the synchronisation that it needs.
#include <cuda/barrier>

__global__ void never_acquires(int *data, int *flag, int *out) {
    if (blockIdx.x == 0) {
        *data = 1; //~ data-race
        __threadfence();
        atomicExch(flag, 1);
    } else {
        while (atomicAdd(flag, 0) == 0) {}
        *out = *data; //~ data-race
    }
}

__global__ void fence_too_narrow(int *data, int *flag, int *out) {
    if (blockIdx.x == 0) {
        *data = 2; //~ data-race
        __threadfence_block();
        atomicExch(flag, 2);
    } else {
        while (atomicAdd(flag, 0) != 2) {}
        __threadfence();
        *out = *data; //~ data-race
    }
}

__global__ void half_the_warp_meets(int *out) {
    __shared__ int cell[32];
    cell[threadIdx.x] = threadIdx.x; //~ data-race
    __syncwarp(threadIdx.x < 16 ? 0x0000ffff : 0xffff0000);
    out[threadIdx.x] = cell[31 - threadIdx.x]; //~ data-race
}

__global__ void arrives_too_early(int *out) {
    __shared__ int cell[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0) init(&barrier, 64);
    __syncthreads();
    auto token = barrier.arrive();
    cell[threadIdx.x] = threadIdx.x; //~ data-race
    barrier.wait(std::move(token));
    out[threadIdx.x] = cell[63 - threadIdx.x]; //~ data-race
}

__global__ void mask_names_absent_threads(int *out) {
    int value = threadIdx.x;
    if (threadIdx.x < 16) value = __shfl_xor_sync(0xffffffff, value, 1); //~ barrier-divergence
    __syncthreads();
    out[threadIdx.x] = value;
}

int main() {
    int *data, *flag, *out;
    for (int **buffer : {&data, &flag, &out}) {
        cudaMalloc(buffer, 64 * sizeof(int));
        cudaMemset(*buffer, 0, 64 * sizeof(int));
    }
    never_acquires<<<2, 1>>>(data, flag, out);
    fence_too_narrow<<<2, 1>>>(data, flag, out);
    half_the_warp_meets<<<1, 32>>>(out);
    arrives_too_early<<<1, 64>>>(out);
    mask_names_absent_threads<<<1, 32>>>(out);
    for (int *buffer : {data, flag, out}) cudaFree(buffer);
}
