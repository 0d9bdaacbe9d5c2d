// Faults that only a kernel which launches others can have.
// It has no flags, so warpcheck must add -rdc=true itself.
#include <cstdio>

__global__ void twice(int *data) { data[threadIdx.x] *= 2; } //~ data-race|out-of-bounds
__global__ void clear(int *data) { data[threadIdx.x] = 0; }

__global__ void without_a_barrier(int *data) {
    data[threadIdx.x] = threadIdx.x; //~ data-race
    if (threadIdx.x == 0) twice<<<1, 64>>>(data);
}

__global__ void reads_too_early(int *data, int *result) {
    twice<<<1, 64>>>(data);
    *result = data[5]; //~ data-race
}

__global__ void one_child_for_each_block(int *data) { twice<<<1, 64>>>(data); }

__global__ void passes_shared_memory() {
    __shared__ int tile[64];
    clear<<<1, 64>>>(&tile[0] + blockIdx.x); //~ wrong-memory
}

__global__ void wrong_sizes(int *data, int count) {
    twice<<<count / 256, 256>>>(data); //~ invalid-launch
    printf("%s\n", cudaGetErrorName(cudaGetLastError()));
    twice<<<1, count + 1>>>(data);
}

int main() {
    int *data, *result;
    cudaMalloc(&data, 64 * sizeof(int)), cudaMalloc(&result, sizeof(int));
    without_a_barrier<<<1, 64>>>(data);
    reads_too_early<<<1, 1>>>(data, result);
    one_child_for_each_block<<<2, 1>>>(data);
    passes_shared_memory<<<1, 1>>>();
    wrong_sizes<<<1, 1>>>(data, 64);
    cudaFree(data), cudaFree(result);
}
