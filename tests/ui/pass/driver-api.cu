// The driver API: contexts, linking, every form of launch, copies, mapped memory and entry points.
//@ flags: -lcuda
#include <cassert>
#include <cstring>
#include <cuda.h>
#include <string>
#include <thread>

#define OK(call) assert((call) == CUDA_SUCCESS)
#define HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"

char KERNEL[] = HEADER R"(
.extern .func (.param .u32 result) scaled(.param .u32 value);
.visible .entry store(.param .u64 out, .param .u32 value) {
    .reg .u64 address, offset;
    .reg .u32 thread, word;
    ld.param.u64 address, [out];
    ld.param.u32 word, [value];
    {
        .param .u32 argument;
        .param .u32 result;
        st.param.u32 [argument], word;
        call (result), scaled, (argument);
        ld.param.u32 word, [result];
    }
    mov.u32 thread, %tid.x;
    mad.wide.u32 address, thread, 4, address;
    st.global.u32 [address], word;
    ret;
})";

char HELPER[] = HEADER R"(
.visible .global .u32 factor = 2;
.visible .func (.param .u32 result) scaled(.param .u32 value) {
    .reg .u32 a, b;
    ld.param.u32 a, [value];
    ld.global.u32 b, [factor];
    mul.lo.u32 a, a, b;
    st.param.u32 [result], a;
    ret;
})";

CUfunction store;

int word_at(CUdeviceptr address) {
    int word;
    OK(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

void launch(CUdeviceptr out, int value, CUstream stream = nullptr) {
    void *arguments[] = {&out, &value};
    OK(cuLaunchKernel(store, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr));
}

CUmodule linked() {
    CUlinkState link;
    CUmodule module;
    void *image;
    size_t bytes;
    OK(cuLinkCreate(0, nullptr, nullptr, &link));
    for (char *text : {KERNEL, HELPER}) OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, text, strlen(text), "", 0, 0, 0));
    OK(cuLinkComplete(link, &image, &bytes));
    std::string copy((char *)image, bytes);
    OK(cuLinkDestroy(link));
    OK(cuModuleLoadData(&module, copy.data()));
    return module;
}

void launches(CUmodule module, CUdeviceptr out) {
    launch(out, 1);
    assert(word_at(out + 124) == 2);

    CUdeviceptr factor;
    OK(cuModuleGetGlobal(&factor, nullptr, module, "factor"));
    OK(cuMemsetD32(factor, 10, 1));
    struct { CUdeviceptr out; int value; } packed = {out, 2};
    size_t bytes = sizeof packed.out + sizeof packed.value;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    OK(cuLaunchKernel(store, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra));
    assert(word_at(out) == 20);

    CUlaunchConfig config;
    memset(&config, 0xff, sizeof config);
    config.gridDimX = config.gridDimY = config.gridDimZ = config.blockDimX = config.blockDimY = config.blockDimZ = 1;
    config.sharedMemBytes = config.numAttrs = 0, config.hStream = nullptr, packed.value = 3;
    OK(cuLaunchKernelEx(&config, store, nullptr, extra));
    assert(word_at(out) == 30 && word_at(out + 4) == 20);

    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    CUgraphNodeParams any = {CU_GRAPH_NODE_TYPE_KERNEL};
    any.kernel = {store, 1, 1, 1, 32, 1, 1, 0, nullptr, extra}, packed.value = 4;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &any));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, nullptr));
    assert(word_at(out) == 40);

    int grid, block;
    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, store, nullptr, 0, 0));
    assert(grid == 264 && block == 1024);
}

void rectangles() {
    CUdeviceptr rows;
    size_t pitch;
    short corner[2][2];
    OK(cuMemAllocPitch(&rows, &pitch, 16, 4, 4));
    OK(cuMemsetD2D16(rows, pitch, 7, 8, 4));
    OK(cuMemsetD16(rows + 3 * pitch + 14, 9, 1));
    CUDA_MEMCPY2D copy = {12, 2, CU_MEMORYTYPE_DEVICE, nullptr, rows, nullptr, pitch};
    copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = corner, copy.dstPitch = copy.WidthInBytes = 4, copy.Height = 2;
    OK(cuMemcpy2D(&copy));
    assert(corner[0][1] == 7 && corner[1][0] == 7 && corner[1][1] == 9);

    CUmemorytype type;
    OK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, rows + 1));
    assert(type == CU_MEMORYTYPE_DEVICE);
    assert(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)corner) == CUDA_ERROR_INVALID_VALUE);
}

// A range grows by a second piece, which then moves to the front with its contents.
void mappings() {
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle pieces[2];
    CUdeviceptr start;
    size_t size;
    OK(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cuMemAddressReserve(&start, 2 * size, 0, 0, 0));
    for (int i = 0; i < 2; i++) {
        OK(cuMemCreate(&pieces[i], size, &properties, 0));
        OK(cuMemMap(start + i * size, size, 0, pieces[i], 0));
        OK(cuMemSetAccess(start + i * size, size, &access, 1));
        launch(start + i * (size - 64), 5 + i);
    }
    int across[32];
    OK(cuMemcpyDtoH(across, start + size - 64, sizeof across));
    assert(word_at(start) == 50 && across[0] == 60 && across[31] == 60);
    OK(cuMemUnmap(start, 2 * size));
    OK(cuMemMap(start, size, 0, pieces[1], 0));
    OK(cuMemSetAccess(start, size, &access, 1));
    assert(word_at(start) == 60);
    OK(cuMemUnmap(start, size));
    for (auto piece : pieces) OK(cuMemRelease(piece));
    OK(cuMemAddressFree(start, 2 * size));
}

void entry_points() {
    auto found = [](const char *name, int version, int flags) {
        void *function;
        OK(cuGetProcAddress(name, &function, version, flags, nullptr));
        return function;
    };
    assert(found("cuMemAlloc", 3020, 0) == (void *)cuMemAlloc && found("cuCtxCreate", 13000, 0) == (void *)cuCtxCreate);
    assert(found("cuCtxCreate", 11040, 0) && found("cuCtxCreate", 11040, 0) != (void *)cuCtxCreate);
    assert(found("cuLaunchKernel", 13000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != (void *)cuLaunchKernel);
    assert(!found("cuNothing", 13000, 0) && !found("malloc", 13000, 0));
    const char *name;
    OK(cuGetErrorName(CUDA_ERROR_NOT_FOUND, &name));
    assert(!strcmp(name, "CUDA_ERROR_NOT_FOUND"));
}

int main() {
    CUcontext context, other, current;
    CUdeviceptr out;
    OK(cuInit(0));
    OK(cuCtxCreate(&context, nullptr, 0, 0));
    OK(cuCtxCreate(&other, nullptr, 0, 0));
    OK(cuCtxDestroy(other));
    OK(cuCtxGetCurrent(&current));
    assert(current == context);
    CUmodule module = linked();
    OK(cuModuleGetFunction(&store, module, "store"));
    OK(cuMemAlloc(&out, 128));
    std::thread([=] { OK(cuCtxSetCurrent(context)); launches(module, out); }).join();
    rectangles();
    mappings();
    entry_points();
    // This frees the context's memory, so nothing leaks.
    OK(cuCtxDestroy(context));
}
