// The host touches pinned and managed memory that pending work uses.
#include <cstdio>
#include <unistd.h>

__managed__ int hits;

__global__ void count() {
    atomicAdd(&hits, 1); //~ data-race
}
__global__ void publish_without_fence(int *data, volatile int *flag) {
    *data = 42; //~ data-race
    *flag = 1;
}

int main() {
    int *pinned, *device, sum = 0;
    cudaStream_t first, second;
    cudaStreamCreate(&first), cudaStreamCreate(&second);
    cudaMallocHost(&pinned, 256), cudaMalloc(&device, 256);
    cudaMemset(device, 0, 256);

    cudaMemcpyAsync(device, pinned, 256, cudaMemcpyHostToDevice, first); //~ data-race
    sum += pinned[5];
    pinned[6] = sum; //~ data-race
    cudaDeviceSynchronize();

    // Only the first of two neighbouring results has been waited for.
    cudaMemcpyAsync(pinned, device, 4, cudaMemcpyDeviceToHost, first);
    cudaMemcpyAsync(pinned + 1, device, 4, cudaMemcpyDeviceToHost, second); //~ data-race
    cudaStreamSynchronize(first);
    sum += pinned[0];
    sum += pinned[1]; //~ data-race
    cudaDeviceSynchronize();

    // Sleeping is not waiting.
    count<<<2, 32>>>();
    usleep(20000);
    sum += hits; //~ data-race
    cudaDeviceSynchronize();

    publish_without_fence<<<1, 1>>>(pinned, pinned + 1);
    while (!((volatile int *)pinned)[1]) {}
    sum += pinned[0]; //~ data-race
    cudaDeviceSynchronize();

    FILE *file = tmpfile();
    cudaMemcpyAsync(pinned, device, 256, cudaMemcpyDeviceToHost, first); //~ data-race
    sum += write(fileno(file), pinned, 256); //~ data-race
    printf("%d\n", sum);
    cudaFreeHost(pinned), cudaFree(device);
}
