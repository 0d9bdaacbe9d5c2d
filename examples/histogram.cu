// Counts 256 keys into 8 bins, and loses most of them. atomicAdd would fix it.
#include <cstdio>

__global__ void count(int *bins) {
    int key = threadIdx.x % 8;
    bins[key] += 1;
}

int main() {
    int *bins, counts[8], total = 0;
    cudaMalloc(&bins, sizeof counts);
    cudaMemset(bins, 0, sizeof counts);
    count<<<1, 256>>>(bins);
    cudaMemcpy(counts, bins, sizeof counts, cudaMemcpyDeviceToHost);
    cudaFree(bins);
    for (int n : counts) total += n;
    printf("total %d\n", total);
}
