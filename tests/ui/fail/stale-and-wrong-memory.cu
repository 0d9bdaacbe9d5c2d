// Memory that is gone, or is on the other side.
#include <cstdio>
#include <cstdlib>

int main() {
    int host[4] = {}, *device, *gone, *pinned, *heap = (int *)malloc(16);
    cudaMalloc(&device, 4000), cudaMalloc(&gone, 16), cudaMallocHost(&pinned, 16);
    cudaFree(gone), cudaFreeHost(pinned), free(heap);
    cudaMemcpy(gone, host, 16, cudaMemcpyHostToDevice); //~ use-after-free
    cudaMemcpy(device, heap, 16, cudaMemcpyHostToDevice); //~ use-after-free
    host[0] = pinned[2]; //~ use-after-free
    for (int i = 0; i < 1000; i++) device[i] = i; //~ wrong-memory
    cudaMemset(host, 0, 16); //~ wrong-memory
    cudaMemcpy(device + 4, device, 16, cudaMemcpyHostToDevice); //~ wrong-memory
    printf("the run went on\n");
    cudaFree(device);
}
