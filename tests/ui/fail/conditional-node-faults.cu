// A loop in a graph whose two nodes have no edge between them, and a branch that nothing decides.
__global__ void step(int *left) { --*left; } //~ data-race
__global__ void decide(const int *left, cudaGraphConditionalHandle loop) {
    cudaGraphSetConditional(loop, *left > 0); //~ data-race
}

int main() {
    int *left, start = 3;
    cudaMalloc(&left, sizeof(int)), cudaMemcpy(left, &start, sizeof(int), cudaMemcpyHostToDevice);
    cudaGraph_t graph;
    cudaGraphNode_t node, stepped;
    cudaGraphConditionalHandle loop, branch;
    cudaGraphCreate(&graph, 0);
    cudaGraphConditionalHandleCreate(&loop, graph, 1, cudaGraphCondAssignDefault);
    cudaGraphNodeParams asked = {cudaGraphNodeTypeConditional};
    asked.conditional = {loop, cudaGraphCondTypeWhile, 1};
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &asked);

    void *arguments[] = {&left, &loop};
    cudaKernelNodeParams launch = {(void *)step, dim3(1), dim3(1), 0, arguments};
    cudaGraphAddKernelNode(&stepped, asked.conditional.phGraph_out[0], nullptr, 0, &launch);
    launch.func = (void *)decide;
    cudaGraphAddKernelNode(&node, asked.conditional.phGraph_out[0], &stepped, 0, &launch);

    cudaGraphConditionalHandleCreate(&branch, graph);
    asked.conditional = {branch, cudaGraphCondTypeIf, 1};
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &asked); //~ uninitialized

    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, 0);
    return cudaFree(left);
}
