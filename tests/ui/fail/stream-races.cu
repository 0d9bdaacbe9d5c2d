// Races between streams, one of each sort, and a copy that races with itself.
#include <cstdio>

__constant__ int gain;

__global__ void write_one(int *values) {
    values[threadIdx.x * 37 % 64] = 1; //~ data-race
}
__global__ void amplify(int *out) {
    out[threadIdx.x] = gain; //~ data-race
}

int main() {
    int *values, *other, *pooled, two = 2;
    cudaStream_t first, second, late;
    cudaEvent_t event;
    cudaStreamCreate(&first), cudaStreamCreate(&second), cudaEventCreate(&event);
    cudaMalloc(&values, 256), cudaMalloc(&other, 256);

    // The event is recorded too early.
    cudaEventRecord(event, first);
    write_one<<<1, 64, 0, first>>>(values);
    cudaStreamWaitEvent(second, event);
    cudaMemcpyAsync(other, values, 256, cudaMemcpyDeviceToDevice, second); //~ data-race
    cudaDeviceSynchronize();

    // The ranges share one byte, and the second stream does not exist yet.
    cudaMemset(values, 0, 129); //~ data-race
    cudaStreamCreateWithFlags(&late, cudaStreamNonBlocking);
    cudaMemsetAsync(values + 32, 0, 128, late); //~ data-race
    cudaDeviceSynchronize();

    amplify<<<1, 64, 0, first>>>(values);
    cudaMemcpyToSymbolAsync(gain, &two, sizeof two, 0, cudaMemcpyHostToDevice, second); //~ data-race
    cudaDeviceSynchronize();

    cudaMallocAsync(&pooled, 256, first); //~ data-race
    cudaMemsetAsync(pooled, 0, 256, second); //~ data-race
    cudaDeviceSynchronize();

    cudaMemsetAsync(pooled, 1, 256, first); //~ data-race
    cudaFreeAsync(pooled, second); //~ data-race
    cudaMemcpy(values + 1, values, 64, cudaMemcpyDeviceToDevice); //~ api-error
    cudaFree(values), cudaFree(other);
}
