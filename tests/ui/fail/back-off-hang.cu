// Waits for a flag that nobody sets. The counter, the timer and the sleep cannot end the loop.
__global__ void wait_for(volatile int *flag, unsigned *tries) {
    if (threadIdx.x == 0) {
        unsigned count = 0;
        long long start = clock64();
        while (*flag == 0) { //~ deadlock
            count++;
            __nanosleep(clock64() - start > 100000 ? 1000 : count);
        }
        tries[blockIdx.x] = count;
    }
    __syncthreads(); //~ deadlock
}

int main() {
    int *flag;
    cudaMalloc(&flag, 3 * sizeof(int));
    cudaMemset(flag, 0, 3 * sizeof(int));
    wait_for<<<2, 64>>>(flag, (unsigned *)flag + 1);
    cudaDeviceSynchronize();
}
