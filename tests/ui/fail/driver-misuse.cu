//@ flags: -lcuda
#include <cassert>
#include <cuda.h>

const char PTX[] = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry _Z4idlev() { ret; }";

int main() {
    CUcontext first, second;
    CUdeviceptr memory;
    CUmodule module;
    CUfunction idle;
    int host[4] = {};
    assert(cuMemAlloc(&memory, 8) == CUDA_ERROR_NOT_INITIALIZED); //~ api-error
    cuInit(0);
    assert(cuMemAlloc(&memory, 8) == CUDA_ERROR_INVALID_CONTEXT); //~ api-error
    cuCtxCreate(&first, nullptr, 0, 0);
    cuModuleLoadData(&module, PTX);
    assert(cuModuleGetFunction(&idle, module, "idle") == CUDA_ERROR_NOT_FOUND); //~ api-error
    cuModuleGetFunction(&idle, module, "_Z4idlev");
    assert(cuLaunchKernel(idle, 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0) == CUDA_ERROR_INVALID_VALUE); //~ invalid-launch

    cuCtxCreate(&second, nullptr, 0, 0);
    cuMemAlloc(&memory, 8);
    cuMemcpyHtoD(memory, host, sizeof host); //~ out-of-bounds
    cuCtxDestroy(second);
    cuMemsetD32(memory, 0, 2); //~ use-after-free
}
