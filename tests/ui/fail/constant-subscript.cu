// near[5] is far[1] in the function's frame, so no access leaves the frame.
__global__ void pick(int *data) {
    int near[4], far[4];
    for (int i = 0; i < 4; i++) near[i] = far[i] = data[i];
    data[0] = near[data[1]] + far[data[2]];
    data[1] = near[5]; //~ out-of-bounds
}

int main() {
    int *data;
    cudaMalloc(&data, 4 * sizeof(int));
    cudaMemset(data, 0, 4 * sizeof(int));
    pick<<<1, 1>>>(data);
    return cudaFree(data);
}
