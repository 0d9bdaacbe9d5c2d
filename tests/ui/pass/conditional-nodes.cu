// Graphs that decide on the device which of their parts run, and how often.
#include <cstdio>

using Handle = cudaGraphConditionalHandle;

struct State {
    int number, steps, odd, residues[3], copies[3];
};

__global__ void decide(const State *state, Handle loop) { cudaGraphSetConditional(loop, state->number != 1); }

__global__ void classify(const State *state, Handle parity, Handle residue) {
    cudaGraphSetConditional(parity, state->number % 2);
    cudaGraphSetConditional(residue, state->number % 4);
}

__global__ void halve(State *state) { state->number /= 2; }
__global__ void triple(State *state) { state->number = 3 * state->number + 1; }
__global__ void count(int *counter) { ++*counter; }

cudaStream_t stream;

// Captures into `graph` what `body` gives the stream.
template <class Body> void fill(cudaGraph_t graph, Body body) {
    cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal);
    body();
    cudaStreamEndCapture(stream, &graph);
}

// Adds a conditional node after what has been captured. What is captured next waits for it.
cudaGraph_t *branch(Handle handle, cudaGraphConditionalNodeType type, unsigned bodies) {
    cudaStreamCaptureStatus status;
    cudaGraph_t graph;
    const cudaGraphNode_t *after;
    size_t count;
    cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &after, nullptr, &count);
    cudaGraphNodeParams asked = {cudaGraphNodeTypeConditional};
    asked.conditional = {handle, type, bodies};
    cudaGraphNode_t node;
    cudaGraphAddNode(&node, graph, after, nullptr, count, &asked);
    cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies);
    return asked.conditional.phGraph_out;
}

int main() {
    State *state;
    cudaMalloc(&state, sizeof *state);
    cudaStream_t side;
    cudaEvent_t event;
    cudaStreamCreate(&stream), cudaStreamCreate(&side), cudaEventCreate(&event);
    cudaGraph_t graph, *loop_body, *by_parity, *by_residue;
    cudaGraphCreate(&graph, 0);

    Handle loop, parity, residue;
    cudaGraphConditionalHandleCreate(&loop, graph);
    fill(graph, [&] {
        cudaMemsetAsync(&state->steps, 0, sizeof *state - sizeof(int), stream);
        decide<<<1, 1, 0, stream>>>(state, loop);
        loop_body = branch(loop, cudaGraphCondTypeWhile, 1);
        count<<<1, 1, 0, stream>>>(&state->steps);
    });
    cudaGraphConditionalHandleCreate(&parity, *loop_body), cudaGraphConditionalHandleCreate(&residue, *loop_body);
    fill(*loop_body, [&] {
        classify<<<1, 1, 0, stream>>>(state, parity, residue);
        cudaEventRecord(event, stream), cudaStreamWaitEvent(side, event);
        count<<<1, 1, 0, side>>>(&state->steps);
        by_parity = branch(parity, cudaGraphCondTypeIf, 2);
        by_residue = branch(residue, cudaGraphCondTypeSwitch, 3);
        cudaEventRecord(event, side), cudaStreamWaitEvent(stream, event);
        cudaMemcpyAsync(state->copies, &state->steps, sizeof state->copies, cudaMemcpyDeviceToDevice, stream);
        decide<<<1, 1, 0, stream>>>(state, loop);
    });
    fill(by_parity[0], [&] { triple<<<1, 1, 0, stream>>>(state), count<<<1, 1, 0, stream>>>(&state->odd); });
    fill(by_parity[1], [&] { halve<<<1, 1, 0, stream>>>(state); });
    for (int i = 0; i < 3; i++) fill(by_residue[i], [&] { count<<<1, 1, 0, stream>>>(state->residues + i); });

    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, graph);
    cudaGraphDestroy(graph);
    for (int start : {27, 1, 6}) {
        State it;
        cudaMemcpy(&state->number, &start, sizeof start, cudaMemcpyHostToDevice);
        cudaGraphLaunch(executable, stream);
        cudaMemcpy(&it, state, sizeof it, cudaMemcpyDeviceToHost);
        printf("%d: %d steps, %d odd, residues %d %d %d, copied %d\n", start, it.steps - 1, it.odd, it.residues[0],
               it.residues[1], it.residues[2], it.copies[0]);
    }
    cudaGraphExecDestroy(executable);
    return cudaFree(state);
}
