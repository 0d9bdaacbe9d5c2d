// The old way to finish a reduction: one fault, though many pairs of lines race.
__global__ void finish(int *out) {
    __shared__ volatile int part[64];
    int t = threadIdx.x;
    part[t] = t;
    __syncthreads();
    if (t >= 32) return;
    part[t] += part[t + 32]; //~ data-race
    part[t] += part[t + 16]; //~ data-race
    part[t] += part[t + 8]; //~ data-race
    part[t] += part[t + 4]; //~ data-race
    part[t] += part[t + 2]; //~ data-race
    part[t] += part[t + 1]; //~ data-race
    if (t == 0) *out = part[0];
}

int main() {
    int *out;
    cudaMalloc(&out, sizeof(int));
    finish<<<1, 64>>>(out);
    cudaFree(out);
}
