// Copies and memsets that leave their memory, on the device and on the host.
#include <cstdio>
#include <cstdlib>

__constant__ int weights[4];
int table[8];

int main() {
    int host[64] = {}, *device, *heap = (int *)malloc(40);
    cudaMalloc(&device, sizeof host);
    cudaMemset(device + 1, 0, sizeof host); //~ out-of-bounds
    cudaMemcpy2D(device, 128, host, 32, 32, 3, cudaMemcpyHostToDevice); //~ out-of-bounds
    cudaMemcpyToSymbol(weights, host, 20); //~ out-of-bounds
    cudaMemcpy(device, heap, sizeof host, cudaMemcpyHostToDevice); //~ out-of-bounds
    cudaMemcpy(table, device, 36, cudaMemcpyDeviceToHost); //~ out-of-bounds
    cudaMemcpy(nullptr, device, 4, cudaMemcpyDeviceToHost); //~ out-of-bounds
    // What the failed calls left unwritten is not reported again.
    cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
    cudaFree(device), free(heap);
}
