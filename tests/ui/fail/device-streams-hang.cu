// Faults in what a kernel gives its streams.
//@ flags: -rdc=true -G
__device__ volatile int is_done;

__global__ void nothing() {}
__global__ void finish() { is_done = 1; }
__global__ void store(int *to, int value) { *to = value; } //~ data-race

__global__ void leaves_a_late_child(int *data) { store<<<1, 1, 0, cudaStreamFireAndForget>>>(data, 1); }

__global__ void misuses(int *data, cudaStream_t of_the_host) {
    nothing<<<1, 1, 0, of_the_host>>>(); //~ api-error
    int local = 0;
    cudaMemcpyAsync(data, &local, sizeof local, cudaMemcpyDeviceToDevice); //~ wrong-memory
    cudaMemsetAsync(data, 0, 8); //~ out-of-bounds
}

__global__ void floods() {
    for (int i = 0; i < 2100; i++) nothing<<<1, 1>>>(); //~ invalid-launch
}

__global__ void waits_for_its_tail() {
    finish<<<1, 1, 0, cudaStreamTailLaunch>>>();
    while (!is_done) continue; //~ deadlock
}

int main() {
    int *data;
    cudaStream_t stream;
    cudaMalloc(&data, sizeof(int)), cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    leaves_a_late_child<<<1, 1>>>(data);
    cudaMemsetAsync(data, 0, sizeof(int), stream); //~ data-race
    cudaDeviceSynchronize();
    misuses<<<1, 1>>>(data, stream);
    floods<<<1, 1>>>();
    waits_for_its_tail<<<1, 1>>>();
    cudaDeviceSynchronize();
}
