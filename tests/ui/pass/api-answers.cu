// Prints what the runtime API answers to queries and to misuse. answers.h100 holds an H100's answers.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

// Prints the call, its result and the last error that it leaves behind.
#define ASK(...) show(#__VA_ARGS__, (__VA_ARGS__))
#define LAUNCH(...) (__VA_ARGS__, show(#__VA_ARGS__, cudaPeekAtLastError()))
#define VALUE(x) printf("%s = %lld\n", #x, (long long)(x))

void show(const char *call, cudaError_t result) { printf("%s -> %d, last %d\n", call, result, cudaGetLastError()); }

__device__ int table[8] = {1, 2, 3, 4, 5, 6, 7, 8};
__constant__ int weights[4];
__managed__ int shared_count = 5;

__global__ void nothing() {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void __cluster_dims__(2, 1, 1) paired() {}
__global__ void three(char, double, int) {}
__global__ void staged(int *out) {
    __shared__ int tile[1024];
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    if (out) *out = tile[blockDim.x - 1 - threadIdx.x];
}
__global__ void fails(int zero) { assert(zero); }
__global__ void traps() { __trap(); }
void on_host() {}

char host[4096], other[4096], *device, *pinned, *managed;
void *p;
size_t size, pitch;
int n, m;
unsigned flags;
cudaStream_t stream;
cudaEvent_t event;

void devices() {
    ASK(cudaGetDeviceCount(&n)), VALUE(n);
    ASK(cudaGetDeviceCount(nullptr));
    ASK(cudaSetDevice(1));
    ASK(cudaSetDevice(-1));
    ASK(cudaSetDevice(0));
    ASK(cudaGetDevice(nullptr));
    ASK(cudaRuntimeGetVersion(&n)), VALUE(n);
    ASK(cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 1));
    ASK(cudaDeviceGetAttribute(nullptr, cudaDevAttrWarpSize, 0));
    cudaDeviceProp properties;
    ASK(cudaGetDeviceProperties(&properties, 1));
    ASK(cudaGetDeviceProperties(nullptr, 0));
    ASK(cudaGetDeviceFlags(&flags)), VALUE(flags);
    ASK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    ASK(cudaGetDeviceFlags(&flags)), VALUE(flags);
    ASK(cudaSetDeviceFlags(3));
    ASK(cudaSetDeviceFlags(0x1000));
    ASK(cudaDeviceGetStreamPriorityRange(&n, &m)), VALUE(n), VALUE(m);
    ASK(cudaDeviceCanAccessPeer(&n, 0, 0)), VALUE(n);
    ASK(cudaDeviceCanAccessPeer(&n, 0, 1));
    ASK(cudaDeviceEnablePeerAccess(0, 0));
    ASK(cudaDeviceDisablePeerAccess(0));
    for (int limit = 0; limit < 8; limit++) size = 0, ASK(cudaDeviceGetLimit(&size, (cudaLimit)limit)), VALUE(size);
    ASK(cudaDeviceSetLimit(cudaLimitStackSize, 2001));
    ASK(cudaDeviceGetLimit(&size, cudaLimitStackSize)), VALUE(size);
    ASK(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 20));
    ASK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    ASK(cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize)), VALUE(size);
    ASK(cudaDeviceSetLimit((cudaLimit)99, 1));
    cudaFuncCache cache;
    ASK(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
    ASK(cudaDeviceGetCacheConfig(&cache)), VALUE(cache);
    ASK(cudaDeviceSetCacheConfig(cudaFuncCachePreferNone));
    cudaSetDevice(7);
    ASK(cudaDeviceSynchronize());
}

// What differs between machines (bus, node and board numbers, the host's paging) is left out.
void attributes() {
    for (int id = 0; id < 152; id++) {
        bool varies = false;
        for (int v : {33, 34, 50, 85, 88, 113, 116, 117, 119, 124, 128, 134, 139, 140, 143}) varies |= id == v;
        n = 0;
        int result = cudaDeviceGetAttribute(&n, (cudaDeviceAttr)id, 0);
        if (!varies || getenv("ALL")) printf("attribute %d -> %d, %d\n", id, result, n);
    }
    cudaGetLastError();
    cudaDeviceProp d;
    cudaGetDeviceProperties(&d, 0);
    VALUE(d.sharedMemPerBlock), VALUE(d.memPitch), VALUE(d.maxGridSize[2]), VALUE(d.major), VALUE(d.multiProcessorCount);
    VALUE(d.maxTexture2DLinear[2]), VALUE(d.maxTexture3DAlt[2]), VALUE(d.maxSurfaceCubemapLayered[1]);
    VALUE(d.surfaceAlignment), VALUE(d.l2CacheSize), VALUE(d.sharedMemPerMultiprocessor), VALUE(d.cooperativeLaunch);
    VALUE(d.sharedMemPerBlockOptin), VALUE(d.reservedSharedMemPerBlock), VALUE(d.memoryPoolsSupported);
    VALUE(d.clusterLaunch), VALUE(d.unifiedFunctionPointers), VALUE(d.deviceNumaId);
    if (getenv("ALL")) puts(d.name), VALUE(d.totalGlobalMem);
}

void describe(const void *pointer) {
    cudaPointerAttributes a;
    ASK(cudaPointerGetAttributes(&a, pointer));
    printf("type %d device %d same %d %d\n", a.type, a.device, a.devicePointer == pointer, a.hostPointer == pointer);
}

void allocations() {
    p = host, ASK(cudaMalloc(&p, 0)), VALUE(p == nullptr);
    p = host, ASK(cudaMalloc(&p, 1ull << 50)), VALUE(p == nullptr);
    ASK(cudaMalloc(&p, ~0ull));
    ASK(cudaMalloc((void **)nullptr, 8));
    p = host, ASK(cudaMallocHost(&p, 0)), VALUE(p == nullptr);
    p = host, ASK(cudaMallocManaged(&p, 0)), VALUE(p == nullptr);
    ASK(cudaMallocManaged(&p, 8, 0));
    ASK(cudaHostAlloc(&p, 8, 0x100));
    for (int width : {0, 1, 512, 513}) ASK(cudaMallocPitch(&p, &pitch, width, 3)), VALUE(pitch), cudaFree(p);
    cudaPitchedPtr box;
    ASK(cudaMalloc3D(&box, {100, 3, 2})), VALUE(box.pitch), VALUE(box.xsize), VALUE(box.ysize), cudaFree(box.ptr);
    ASK(cudaFree(nullptr));
    ASK(cudaFreeHost(nullptr));
    ASK(cudaFree(device + 8));
    ASK(cudaFree(host));
    ASK(cudaFree(pinned));
    ASK(cudaFreeHost(device));
    ASK(cudaFreeHost(host));
    ASK(cudaFreeHost(pinned + 8));
    cudaMallocManaged(&p, 8), ASK(cudaFreeHost(p)), ASK(cudaFree(p));
    cudaMalloc(&p, 8), cudaFree(p), ASK(cudaFree(p)), describe(p);
    cudaMallocHost(&p, 8), cudaFreeHost(p), ASK(cudaFreeHost(p));
    cudaGetSymbolAddress(&p, table), ASK(cudaFree(p)), describe(p);
    for (const char *pointer : {(char *)nullptr, host, device + 4, pinned + 4, managed + 4}) describe(pointer);
    ASK(cudaHostGetDevicePointer(&p, pinned + 4, 0)), VALUE(p == pinned + 4);
    ASK(cudaHostGetDevicePointer(&p, host, 0));
    ASK(cudaHostGetDevicePointer(&p, pinned, 1));
    ASK(cudaHostGetFlags(&flags, pinned)), VALUE(flags);
    ASK(cudaHostGetFlags(&flags, host));
    char *heap = (char *)aligned_alloc(4096, 8192);
    ASK(cudaHostRegister(heap, 0, 0));
    ASK(cudaHostRegister(nullptr, 8, 0));
    ASK(cudaHostRegister(heap, 8192, 0)), describe(heap);
    ASK(cudaHostRegister(heap + 8, 16, 0));
    ASK(cudaHostRegister(pinned, 16, 0));
    ASK(cudaFreeHost(heap));
    ASK(cudaHostUnregister(heap + 8));
    ASK(cudaHostUnregister(heap));
    ASK(cudaHostUnregister(heap));
    ASK(cudaHostUnregister(pinned));
    free(heap);
    cudaMemLocation gpu{cudaMemLocationTypeDevice, 0}, absent{cudaMemLocationTypeDevice, 3};
    ASK(cudaMemPrefetchAsync(managed, 1024, gpu, 0));
    ASK(cudaMemPrefetchAsync(managed, 1024, absent, 0));
    ASK(cudaMemPrefetchAsync(device, 1024, gpu, 0));
    ASK(cudaMemAdvise(managed, 1024, cudaMemAdviseSetReadMostly, gpu));
    ASK(cudaMemAdvise(device, 1024, cudaMemAdviseSetReadMostly, gpu));
    ASK(cudaMemRangeGetAttribute(&n, 4, cudaMemRangeAttributeReadMostly, managed, 1024)), VALUE(n);
    ASK(cudaMemRangeGetAttribute(&n, 4, cudaMemRangeAttributePreferredLocation, managed, 1024)), VALUE(n);
    ASK(cudaMemRangeGetAttribute(&n, 4, cudaMemRangeAttributeLastPrefetchLocation, managed, 1024)), VALUE(n);
    ASK(cudaStreamAttachMemAsync(stream, managed, 0, cudaMemAttachGlobal));
    ASK(cudaStreamAttachMemAsync(stream, device, 0, cudaMemAttachGlobal));
    cudaDeviceSynchronize();
}

void copies() {
    for (int kind = 0; kind < 6; kind++) {
        printf("kind %d:", kind);
        for (char *to : {other, device + 512, pinned + 512, managed + 512})
            for (char *from : {host, device, pinned, managed}) printf(" %d", cudaMemcpy(to, from, 8, (cudaMemcpyKind)kind));
        puts("");
    }
    cudaGetLastError();
    ASK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(nullptr, host, 8, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(device, nullptr, 8, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(nullptr, device, 8, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpy(device, host, 1025, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(host, device + 1020, 8, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpy(pinned + 1020, device, 8, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpy(device + 4, device, 64, cudaMemcpyDeviceToDevice));
    cudaMalloc(&p, 8), cudaFree(p), ASK(cudaMemcpy(p, host, 8, cudaMemcpyHostToDevice)), ASK(cudaMemset(p, 0, 8));
    ASK(cudaMemset(device, 0, 1025));
    ASK(cudaMemset(nullptr, 0, 0));
    ASK(cudaMemset(nullptr, 0, 8));
    ASK(cudaMemset(host, 0, 8));
    ASK(cudaMemset(pinned, 0x107, 8)), VALUE(pinned[7]);
    ASK(cudaMemcpy2D(device, 16, host, 32, 32, 2, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(device, 16, host, 32, 32, 1, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(device, 512, host, 32, 32, 3, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(device, 992, host, 32, 32, 2, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(device, 0, host, 0, 0, 2, cudaMemcpyHostToDevice));
    ASK(cudaMemset2D(device, 16, 0, 32, 2));
    ASK(cudaMemset2D(device, 16, 0, 32, 1));
    ASK(cudaMemset2D(device, 512, 0, 32, 3));
    ASK(cudaMemset3D({device, 64, 64, 4}, 0, {32, 4, 4}));
    ASK(cudaMemset3D({device, 64, 64, 4}, 0, {32, 5, 2}));
    cudaMemcpy3DParms box{};
    ASK(cudaMemcpy3D(&box));
    box.srcPtr = {host, 32, 32, 4}, box.dstPtr = {device, 64, 64, 4}, box.extent = {32, 4, 4}, box.kind = cudaMemcpyDefault;
    ASK(cudaMemcpy3D(&box));
    box.extent = {33, 4, 4}, ASK(cudaMemcpy3D(&box));
    box.extent = {32, 5, 2}, ASK(cudaMemcpy3D(&box));
    box.extent = {32, 4, 2}, box.srcPos = {1, 0, 0}, ASK(cudaMemcpy3D(&box));
    ASK(cudaMemcpyPeer(device, 0, device + 512, 0, 8));
    ASK(cudaMemcpyPeer(device, 1, device + 512, 0, 8));
    ASK(cudaMemcpyFromSymbol(&n, table, 4, 8)), VALUE(n);
    ASK(cudaMemcpyFromSymbol(host, table, 33));
    ASK(cudaMemcpyToSymbol(weights, host, 8, 12));
    ASK(cudaMemcpyToSymbol(weights, host, 8, 0, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpyToSymbol(weights, device, 8, 0, cudaMemcpyDeviceToDevice));
    ASK(cudaMemcpyToSymbol(host, other, 8));
    ASK(cudaMemcpyToSymbol(host, other, 0));
    ASK(cudaMemcpyToSymbol("weights", host, 8));
    ASK(cudaGetSymbolSize(&size, weights)), VALUE(size);
    ASK(cudaGetSymbolAddress(&p, host));
    VALUE(shared_count), ASK(cudaMemcpyFromSymbol(&n, shared_count, 4)), VALUE(n);
}

void streams() {
    cudaStream_t s;
    cudaEvent_t untimed;
    float ms;
    ASK(cudaStreamCreate(nullptr));
    ASK(cudaStreamCreateWithFlags(&s, 8));
    ASK(cudaStreamCreateWithPriority(&s, cudaStreamNonBlocking, -99));
    ASK(cudaStreamGetPriority(s, &n)), VALUE(n);
    ASK(cudaStreamGetFlags(s, &flags)), VALUE(flags);
    ASK(cudaStreamQuery(s));
    ASK(cudaStreamDestroy(s));
    ASK(cudaStreamDestroy(0));
    ASK(cudaStreamDestroy(cudaStreamPerThread));
    ASK(cudaStreamGetFlags(cudaStreamPerThread, &flags)), VALUE(flags);
    ASK(cudaEventCreateWithFlags(&untimed, 64));
    ASK(cudaEventCreateWithFlags(&untimed, cudaEventInterprocess));
    ASK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    ASK(cudaEventQuery(event));
    ASK(cudaEventSynchronize(event));
    ASK(cudaStreamWaitEvent(stream, event));
    ASK(cudaStreamWaitEvent(stream, event, 4));
    ASK(cudaEventElapsedTime(&ms, event, event));
    cudaEventRecord(event), cudaEventRecord(untimed), cudaDeviceSynchronize();
    ASK(cudaEventElapsedTime(&ms, event, event)), VALUE(ms * 1000);
    ASK(cudaEventElapsedTime(&ms, event, untimed));
    ASK(cudaEventElapsedTime(nullptr, event, event));
    ASK(cudaEventRecord(nullptr));
    ASK(cudaEventDestroy(nullptr));
    ASK(cudaEventDestroy(untimed));
    ASK(cudaLaunchHostFunc(stream, nullptr, nullptr));
    static volatile int go;
    cudaLaunchHostFunc(stream, [](void *) { while (!go) {} }, nullptr);
    cudaEventRecord(event, stream);
    ASK(cudaStreamQuery(stream));
    ASK(cudaStreamQuery(0));
    ASK(cudaEventQuery(event));
    ASK(cudaEventElapsedTime(&ms, event, event));
    go = 1;
    cudaLaunchHostFunc(stream, [](void *) { n = cudaMalloc(&p, 8); }, nullptr);
    ASK(cudaStreamSynchronize(stream)), VALUE(n);
}

void pools() {
    cudaMemPool_t pool, own;
    unsigned long long bytes;
    ASK(cudaDeviceGetDefaultMemPool(&pool, 0));
    p = host, ASK(cudaMallocAsync(&p, 0, stream)), VALUE(p == nullptr);
    ASK(cudaFreeAsync(nullptr, stream));
    ASK(cudaMallocAsync(&p, 1000, stream));
    for (int id = 1; id < 10; id++) bytes = 0, ASK(cudaMemPoolGetAttribute(pool, (cudaMemPoolAttr)id, &bytes)), VALUE(bytes);
    ASK(cudaFreeAsync(p, stream));
    cudaStreamSynchronize(stream);
    ASK(cudaFreeAsync(p, stream));
    ASK(cudaFreeAsync(host, stream));
    cudaMallocAsync(&p, 8, stream), cudaStreamSynchronize(stream), ASK(cudaFree(p));
    cudaMalloc(&p, 8), ASK(cudaFreeAsync(p, stream));
    ASK(cudaMemPoolDestroy(pool));
    cudaMemPoolProps properties{};
    ASK(cudaMemPoolCreate(&own, &properties));
    properties.allocType = cudaMemAllocationTypePinned, properties.location = {cudaMemLocationTypeDevice, 0};
    ASK(cudaMemPoolCreate(&own, &properties));
    ASK(cudaMallocFromPoolAsync(&p, 8, own, stream));
    ASK(cudaFreeAsync(p, stream));
    ASK(cudaMemPoolTrimTo(own, 0));
    ASK(cudaMemPoolDestroy(own));
    cudaStreamSynchronize(stream);
}

cudaError_t in_clusters(void (*kernel)(), unsigned blocks, unsigned cluster) {
    cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {cluster, 1, 1};
    cudaLaunchConfig_t config{blocks, 32, 0, 0, &attribute, 1};
    return cudaLaunchKernelEx(&config, kernel);
}

void launches() {
    LAUNCH(nothing<<<0, 1>>>());
    LAUNCH(nothing<<<1, 0>>>());
    LAUNCH(nothing<<<1, 1025>>>());
    LAUNCH(nothing<<<1, dim3(33, 32)>>>());
    LAUNCH(nothing<<<1, dim3(1, 1, 65)>>>());
    LAUNCH(nothing<<<dim3(1, 65536), 1>>>());
    LAUNCH(nothing<<<1u << 31, 1>>>());
    LAUNCH(nothing<<<1, 1, 49152>>>());
    LAUNCH(nothing<<<1, 1, 49153>>>());
    LAUNCH(staged<<<1, 1, 45057>>>(nullptr));
    LAUNCH(bounded<<<1, 129>>>());
    LAUNCH(bounded<<<1, dim3(8, 16)>>>());
    LAUNCH(paired<<<3, 1>>>());
    LAUNCH(paired<<<4, 1>>>());
    ASK(in_clusters(nothing, 3, 2));
    ASK(in_clusters(nothing, 16, 16));
    ASK(in_clusters(paired, 4, 4));
    ASK(cudaFuncSetAttribute(nothing, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    ASK(in_clusters(nothing, 16, 16));
    ASK(in_clusters(nothing, 32, 32));
    ASK(cudaLaunchKernel((void *)on_host, 1, 1, nullptr));
    ASK(cudaLaunchKernel((void *)nullptr, 1, 1, nullptr));
    ASK(cudaLaunchKernel((void *)three, 1, 1, nullptr));
    ASK(cudaLaunchCooperativeKernel((void *)nothing, 264, 1024, nullptr));
    ASK(cudaLaunchCooperativeKernel((void *)nothing, 265, 1024, nullptr));
    cudaFuncAttributes a;
    ASK(cudaFuncGetAttributes(&a, (void *)on_host));
    ASK(cudaFuncGetAttributes(&a, staged));
    VALUE(a.sharedSizeBytes), VALUE(a.localSizeBytes), VALUE(a.maxThreadsPerBlock), VALUE(a.ptxVersion), VALUE(a.binaryVersion);
    VALUE(a.maxDynamicSharedSizeBytes), VALUE(a.preferredShmemCarveout), VALUE(a.constSizeBytes);
    ASK(cudaFuncGetAttributes(&a, bounded)), VALUE(a.maxThreadsPerBlock);
    ASK(cudaFuncGetAttributes(&a, paired)), VALUE(a.clusterDimMustBeSet), VALUE(a.requiredClusterWidth), VALUE(a.requiredClusterDepth);
    ASK(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 228353));
    ASK(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, -1));
    ASK(cudaFuncSetAttribute(staged, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    ASK(cudaFuncSetAttribute(staged, (cudaFuncAttribute)1, 1));
    ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, staged, 32, 100000)), VALUE(n);
    ASK(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 228352));
    LAUNCH(staged<<<1, 1, 228352>>>(nullptr));
    for (int threads : {0, 1, 65, 192, 1000, 1025})
        for (int bytes : {0, 3000, 20000, 111616, 111617, 300000}) {
            n = -1, m = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, staged, threads, bytes);
            printf("occupancy of %d threads and %d bytes -> %d, %d\n", threads, bytes, m, n);
        }
    cudaGetLastError();
    ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, bounded, 256, 0)), VALUE(n);
    ASK(cudaOccupancyMaxPotentialBlockSize(&n, &m, nothing)), VALUE(n), VALUE(m);
    for (int blocks : {1, 2, 5}) ASK(cudaOccupancyAvailableDynamicSMemPerBlock(&size, staged, blocks, 64)), VALUE(size);
    ASK(cudaFuncGetParamInfo((void *)three, 2, &size, &pitch)), VALUE(size), VALUE(pitch);
    ASK(cudaFuncGetParamInfo((void *)three, 3, &size, &pitch));
    const char *name;
    ASK(cudaFuncGetName(&name, three)), puts(name);
    ASK(cudaDeviceSynchronize());
}

void after_a_failed_kernel() {
    ASK(cudaDeviceSynchronize());
    ASK(cudaPeekAtLastError());
    ASK(cudaGetDeviceCount(&n));
    ASK(cudaGetDevice(&n));
    ASK(cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 0));
    ASK(cudaMalloc(&p, 8));
    ASK(cudaMemcpy(host, device, 8, cudaMemcpyDeviceToHost));
    ASK(cudaStreamQuery(stream));
    ASK(cudaEventRecord(event));
    LAUNCH(nothing<<<1, 1>>>());
    ASK(cudaFree(device));
    ASK(cudaFreeHost(pinned));
    ASK(cudaStreamDestroy(stream));
    ASK(cudaDeviceReset());
    ASK(cudaMalloc(&p, 8));
}

int main(int count, char **) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    devices(), attributes();
    cudaMalloc(&device, 1024), cudaMallocHost(&pinned, 1024), cudaMallocManaged(&managed, 1024);
    cudaMemset(device, 0, 1024), cudaStreamCreate(&stream), cudaEventCreate(&event);
    allocations(), copies(), streams(), pools(), launches();
    n = 77, cudaMemcpyToSymbol(table, &n, 4);
    ASK(cudaDeviceReset());
    ASK(cudaFree(device));
    ASK(cudaMemcpyFromSymbol(&n, table, 4)), VALUE(n);
    ASK(cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize)), VALUE(size);
    cudaMalloc(&device, 1024), cudaMallocHost(&pinned, 1024), cudaStreamCreate(&stream), cudaEventCreate(&event);
    if (count > 1) traps<<<1, 1>>>();
    else fails<<<1, 1>>>(0);
    after_a_failed_kernel();
}
