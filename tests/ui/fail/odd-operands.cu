// Operands that compile and are not allowed.
__global__ void shuffle(int *out, int width) {
    out[threadIdx.x] = __shfl_down_sync(~0u, threadIdx.x, 1, width);  //~ barrier-divergence
}

__global__ void matrix(int *out, int stride) {
    asm volatile("wmma.store.d.sync.aligned.row.m8n8k32.s32 [%0], {%1, %1}, %2;" ::"l"(out), "r"(0), "r"(stride));  //~ misaligned
}

__global__ void __cluster_dims__(2, 1, 1) own_memory_only(int *out) {
    __shared__ int value;
    value = 1;
    __cluster_barrier_arrive(), __cluster_barrier_wait();
    unsigned other = __cvta_generic_to_shared(__cluster_map_shared_rank(&value, blockIdx.x ^ 1));
    asm volatile("ld.shared.u32 %0, [%1];" : "=r"(out[blockIdx.x]) : "r"(other));  //~ wrong-memory
    __cluster_barrier_arrive(), __cluster_barrier_wait();
}

__global__ void dynamic_array(int *out, int length) {
    volatile int *values = static_cast<int *>(alloca((length + threadIdx.x) * sizeof(int)));  //~ out-of-bounds
    values[length] = 1;  //~ out-of-bounds
    out[threadIdx.x] = 3 * values[0];  //~ uninitialized
}

int main() {
    int *out;
    cudaMalloc(&out, 512);
    shuffle<<<1, 32>>>(out, 8);
    shuffle<<<1, 32>>>(out, 12);
    matrix<<<1, 32>>>(out, 12);
    matrix<<<1, 32>>>(out, 10);
    own_memory_only<<<2, 1>>>(out);
    dynamic_array<<<1, 2>>>(out, 4);
    dynamic_array<<<1, 1>>>(out, 400);
    cudaDeviceSynchronize();
}
