// Launches that an H100 refuses, and calls with stale handles.
#include <cstdio>

__global__ void __launch_bounds__(64) bounded(int *out) { out[threadIdx.x] = 1; }
__global__ void __cluster_dims__(2, 1, 1) paired() {}
__global__ void nothing() {}

int main() {
    int host[128], *device;
    cudaMalloc(&device, sizeof host);
    bounded<<<1, 128>>>(device); //~ invalid-launch
    // The launch's fault explains the unwritten bytes.
    cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
    nothing<<<dim3(1, 70000), 1>>>(); //~ invalid-launch
    paired<<<3, 1>>>(); //~ invalid-launch
    cudaLaunchCooperativeKernel((void *)nothing, 1000, 1024, nullptr); //~ invalid-launch
    cudaStream_t stream;
    cudaStreamCreate(&stream), cudaStreamDestroy(stream);
    nothing<<<1, 1, 0, stream>>>(); //~ api-error
    cudaMalloc(&device, host[0] * 0 - 4); //~ api-error
    cudaDeviceReset();
}
