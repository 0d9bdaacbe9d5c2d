// An allocator marks the pieces that it cuts from one buffer.
#include <cassert>
#include <warpcheck.h>

__global__ void fill(int *values) {
    values[threadIdx.x] = 1; //~ out-of-bounds
}
__global__ void clear(int *values) {
    values[threadIdx.x] = 0; //~ use-after-free
}

int main() {
    char *pool;
    int host[16];
    cudaMalloc(&pool, 4096);
    cudaMemset(pool, 0, 4096);
    int *first = (int *)warpcheck::hand_out(pool, sizeof host);
    int *second = (int *)warpcheck::hand_out(pool + sizeof host, sizeof host);
    fill<<<1, 17>>>(first);
    assert(warpcheck::take_back(first) == pool);
    clear<<<1, 16>>>(first);
    cudaMemcpy(host, second, sizeof host, cudaMemcpyDeviceToHost); //~ uninitialized
    cudaFree(pool);
}
