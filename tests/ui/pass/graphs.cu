// Graphs that are built by hand and by capture, changed, and replayed.
#include <atomic>
#include <cassert>
#include <initializer_list>

#define OK(call) assert((call) == cudaSuccess)
constexpr int N = 64, BYTES = N * sizeof(int);

__global__ void add(int *out, const int *in, int amount) { out[threadIdx.x] = in[threadIdx.x] + amount; }
__global__ void sum(int *out, const int *a, const int *b) { out[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x]; }

int host[N], *a, *b, *c;
cudaStream_t stream, side;
cudaEvent_t fork_, join_;

int replayed(cudaGraphExec_t executable, int times = 1) {
    for (int i = 0; i < times; i++) OK(cudaGraphLaunch(executable, i % 2 ? side : stream));
    OK(cudaStreamSynchronize(times % 2 ? stream : side));
    return host[N - 1];
}

// a = 2 a + 1 + amount, through two branches and memory of the graph's own.
cudaGraph_t captured(int amount) {
    int *scratch;
    cudaGraph_t graph;
    cudaStreamCaptureStatus status;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, BYTES, stream));
    OK(cudaEventRecord(fork_, stream));
    OK(cudaStreamWaitEvent(side, fork_));
    OK(cudaStreamIsCapturing(side, &status));
    assert(status == cudaStreamCaptureStatusActive);
    add<<<1, N, 0, stream>>>(b, a, 1);
    add<<<1, N, 0, side>>>(scratch, a, amount);
    OK(cudaEventRecord(join_, side));
    OK(cudaStreamWaitEvent(stream, join_));
    sum<<<1, N, 0, stream>>>(a, b, scratch);
    OK(cudaFreeAsync(scratch, stream));
    OK(cudaMemcpyAsync(host, a, BYTES, cudaMemcpyDeviceToHost, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

void by_capture() {
    cudaGraph_t first = captured(2), second = captured(10), empty;
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo update;
    size_t nodes, edges;
    OK(cudaGraphGetNodes(first, nullptr, &nodes));
    OK(cudaGraphGetEdges(first, nullptr, nullptr, nullptr, &edges));
    assert(nodes == 6 && edges == 6 && host[N - 1] == 0);
    OK(cudaGraphInstantiate(&executable, first));
    OK(cudaGraphDestroy(first));
    assert(replayed(executable, 4) == 45);
    OK(cudaGraphExecUpdate(executable, second, &update));
    assert(replayed(executable) == 101);
    OK(cudaGraphCreate(&empty, 0));
    assert(cudaGraphExecUpdate(executable, empty, &update) == cudaErrorGraphExecUpdateFailure);
    assert(update.result == cudaGraphExecUpdateErrorTopologyChanged);
}

void by_hand() {
    cudaGraph_t graph, child, clone;
    cudaGraphNode_t prepare, upload, inner, nested, kernel, download, twin;
    cudaGraphExec_t executable;
    int amount = 5;
    void *arguments[] = {&c, &c, &amount};
    cudaKernelNodeParams launch = {(void *)add, 1, N, 0, arguments}, read_back;
    cudaHostNodeParams fill = {[](void *) { host[N - 1] = 1000; }};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphCreate(&child, 0));
    OK(cudaGraphAddKernelNode(&inner, child, nullptr, 0, &launch));
    // The last node comes first, and gets its edge later.
    OK(cudaGraphAddMemcpyNode1D(&download, graph, nullptr, 0, host, c, BYTES, cudaMemcpyDeviceToHost));
    OK(cudaGraphAddHostNode(&prepare, graph, nullptr, 0, &fill));
    OK(cudaGraphAddMemcpyNode1D(&upload, graph, &prepare, 1, c, host, BYTES, cudaMemcpyHostToDevice));
    OK(cudaGraphAddChildGraphNode(&nested, graph, &upload, 1, child));
    amount = 20;
    OK(cudaGraphAddKernelNode(&kernel, graph, &nested, 1, &launch));
    OK(cudaGraphAddDependencies(graph, &kernel, &download, nullptr, 1));
    OK(cudaGraphInstantiate(&executable, graph));
    assert(replayed(executable) == 1025);

    amount = 300;
    OK(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
    assert(replayed(executable) == 1305);
    OK(cudaGraphNodeSetEnabled(executable, kernel, 0));
    assert(replayed(executable) == 1005);

    OK(cudaGraphClone(&clone, graph));
    OK(cudaGraphNodeFindInClone(&twin, kernel, clone));
    OK(cudaGraphKernelNodeGetParams(twin, &read_back));
    assert(read_back.func == (void *)add && *(int *)read_back.kernelParams[2] == 20);
    OK(cudaGraphInstantiate(&executable, clone));
    assert(replayed(executable) == 1025);
}

void with_memory_that_outlives_the_launch() {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    int *kept;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    OK(cudaMallocAsync(&kept, BYTES, stream));
    add<<<1, N, 0, stream>>>(kept, a, 7);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
    replayed(executable, 3);
    OK(cudaMemcpy(host, kept, BYTES, cudaMemcpyDeviceToHost));
    assert(host[0] == 108);
    OK(cudaFree(kept));
}

void with_a_user_object() {
    static std::atomic<bool> is_destroyed;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaUserObject_t object;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaUserObjectCreate(&object, &is_destroyed, [](void *) { is_destroyed = true; }, 1, cudaUserObjectNoDestructorSync));
    OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphDestroy(graph));
    OK(cudaUserObjectRetain(object));
    OK(cudaUserObjectRelease(object));
    assert(!is_destroyed);
    OK(cudaGraphExecDestroy(executable));
    while (!is_destroyed) {}
}

int main() {
    for (int **buffer : {&a, &b, &c}) OK(cudaMalloc(buffer, BYTES));
    for (cudaStream_t *it : {&stream, &side}) OK(cudaStreamCreate(it));
    for (cudaEvent_t *it : {&fork_, &join_}) OK(cudaEventCreate(it));
    OK(cudaMemset(a, 0, BYTES));
    by_capture();
    by_hand();
    with_memory_that_outlives_the_launch();
    with_a_user_object();
    for (int *buffer : {a, b, c}) OK(cudaFree(buffer));
}
