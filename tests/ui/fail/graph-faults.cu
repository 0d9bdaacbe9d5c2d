#include <cassert>

__global__ void produce(int *out) {
    out[threadIdx.x] = threadIdx.x; //~ data-race
}
__global__ void consume(int *out, const int *in) {
    out[threadIdx.x] = in[threadIdx.x]; //~ data-race
}
__global__ void clear(int *out) {
    out[threadIdx.x] = 0; //~ use-after-free
}

int main() {
    int *a, *b, *scratch;
    cudaStream_t stream, side;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaMalloc(&a, 128), cudaMalloc(&b, 128), cudaEventCreate(&event);
    cudaStreamCreate(&stream), cudaStreamCreate(&side);

    // The fork comes before the producer, and the memory is used after the graph has freed it.
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMallocAsync(&scratch, 128, stream);
    cudaEventRecord(event, stream), cudaStreamWaitEvent(side, event);
    produce<<<1, 32, 0, stream>>>(a);
    consume<<<1, 32, 0, side>>>(b, a);
    cudaEventRecord(event, side), cudaStreamWaitEvent(stream, event);
    cudaFreeAsync(scratch, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream), cudaGraphLaunch(executable, stream);
    clear<<<1, 32, 0, stream>>>(scratch);
    cudaDeviceSynchronize();

    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    assert(cudaMalloc(&scratch, 128) == cudaErrorStreamCaptureUnsupported); //~ api-error
    assert(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated && !graph);

    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    assert(cudaMemset(a, 0, 128) == cudaErrorStreamCaptureImplicit); //~ api-error
    cudaStreamEndCapture(stream, &graph);

    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaEventRecord(event, stream), cudaStreamWaitEvent(side, event);
    produce<<<1, 32, 0, side>>>(a);
    assert(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureUnjoined); //~ api-error
    cudaFree(a), cudaFree(b);
}
