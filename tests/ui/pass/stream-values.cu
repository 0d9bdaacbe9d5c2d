// Streams that wait for flags in memory, and the calls that copy in batches or between peers.
//@ flags: -lcuda
#include <cuda.h>

#include <cstdio>

__global__ void add(int *to, int amount) { to[threadIdx.x] += amount; }

int *data, host[16];

void show(const char *name) {
    cudaDeviceSynchronize();
    cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);
    printf("%s:", name);
    for (int value : host) printf(" %d", value);
    printf("\n");
}

int main() {
    cudaStream_t first, second;
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking), cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    CUdeviceptr flag;
    cudaMalloc(&data, sizeof host), cuMemAlloc(&flag, 16);
    cudaMemset(data, 0, sizeof host), cuMemsetD8(flag, 0, 16);
    add<<<1, 16>>>(data, 0);
    cudaDeviceSynchronize();

    add<<<1, 16, 0, first>>>(data, 1);
    cuStreamWriteValue32(first, flag, 6, 0);
    cuStreamWaitValue32(second, flag, 5, CU_STREAM_WAIT_VALUE_GEQ);
    add<<<1, 8, 0, second>>>(data, 10);
    CUstreamBatchMemOpParams batch[3] = {};
    batch[0].waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, flag, {2}, CU_STREAM_WAIT_VALUE_AND};
    batch[1].waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, flag, {0xfffffff8}, CU_STREAM_WAIT_VALUE_NOR};
    batch[2].writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_64, flag + 8};
    batch[2].writeValue.value64 = 1ull << 40;
    cuStreamBatchMemOp(second, 3, batch, 0);
    cuStreamWaitValue64(first, flag + 8, 1ull << 40, CU_STREAM_WAIT_VALUE_EQ);
    add<<<1, 4, 0, first>>>(data, 100);
    show("by flags");

    // The host fills the buffer after the copy has been queued, and then lets the copy go.
    int *pinned;
    cudaMallocHost(&pinned, 17 * sizeof(int));
    pinned[16] = 0;
    cuStreamWaitValue32(first, (CUdeviceptr)(pinned + 16), 1, CU_STREAM_WAIT_VALUE_EQ);
    cudaMemcpyAsync(data, pinned, sizeof host, cudaMemcpyHostToDevice, first);
    for (int i = 0; i < 16; i++) pinned[i] = i;
    __atomic_store_n(pinned + 16, 1, __ATOMIC_RELEASE);
    show("by the host");

    CUcontext context;
    cudaEvent_t event;
    cuCtxGetCurrent(&context), cudaEventCreate(&event);
    add<<<1, 2, 0, first>>>(data, 20);
    cuCtxRecordEvent(context, event), cuCtxWaitEvent(context, event);
    add<<<1, 1, 0, second>>>(data, 20);
    show("by the context");

    cudaMemcpy3DPeerParms between = {};
    between.srcPtr = between.dstPtr = {data, 16, 16, 2};
    between.dstPos = {8, 0, 1}, between.extent = {8, 2, 1};
    cudaMemcpy3DPeer(&between);
    show("between peers");

    cudaMemcpy3DBatchOp rows = {};
    rows.src.type = rows.dst.type = cudaMemcpyOperandTypePointer;
    rows.src.op.ptr = {pinned + 8}, rows.dst.op.ptr = {data, 8, 4};
    rows.extent = {4, 2, 2}, rows.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    cudaMemcpy3DBatchAsync(1, &rows, 0, first);
    show("in a batch");

    cudaFree(data), cuMemFree(flag), cudaFreeHost(pinned);
    return cudaGetLastError();
}
