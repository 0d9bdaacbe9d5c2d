// The host polls a stream whose kernel waits for a flag that nobody sets.
#include <cstdio>

__global__ void await(volatile int *flag) {
    while (!*flag) {} //~ deadlock
}

int main() {
    int *flag;
    cudaMalloc(&flag, sizeof(int));
    cudaMemset(flag, 0, sizeof(int));
    await<<<1, 1>>>(flag);
    while (cudaStreamQuery(0) == cudaErrorNotReady) {}
}
