// Faults of the device heap, and then recursion without end, which ends the launch.
__global__ void heap(int *out, int *buffer) {
    int *block = (int *)malloc(4 * sizeof(int));
    block[0] = 1;
    free(block + 1); //~ invalid-free
    free(block);
    *out = block[0]; //~ use-after-free
    free(block); //~ invalid-free
    free(buffer); //~ invalid-free
}

__device__ __noinline__ int depth(int n, int *out) {
    if (n == 0) return 0;
    *out = depth(n - 2, out); //~ out-of-bounds
    return *out + 1;
}

__global__ void recurse(int *out, int n) { depth(n, out); }

int main() {
    int *out;
    cudaMalloc(&out, sizeof(int));
    heap<<<1, 1>>>(out, out);
    recurse<<<1, 1>>>(out, 7);
    cudaDeviceSynchronize();
}
