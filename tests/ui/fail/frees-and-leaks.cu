// Frees that fail, and memory that nothing frees.
#include <cstdlib>

__global__ void grab(int **out) {
    out[threadIdx.x] = new int[4]; //~ leak
}

int main() {
    int *device, *pinned, *managed, **pointers, on_stack;
    cudaMalloc(&device, 64), cudaMallocHost(&pinned, 64), cudaMalloc(&pointers, 64);
    cudaFree(device + 1); //~ invalid-free
    cudaFree(pinned); //~ invalid-free
    cudaFree(&on_stack); //~ invalid-free
    for (int i = 0; i < 3; i++) cudaMallocManaged(&managed, 100); //~ leak
    grab<<<1, 8>>>(pointers);
    cudaFreeAsync(pointers, 0);
    cudaFree(pointers); //~ invalid-free
}
