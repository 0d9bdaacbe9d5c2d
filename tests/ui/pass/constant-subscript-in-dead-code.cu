// The compiler sees subscripts out of range here, but none of them can run.
const int DIMENSIONS = 2;

template <int N> __device__ int third(int which) {
    int point[N] = {};
    return which == 2 ? point[2] : 0;
}

__global__ void pick(int *data) {
    int point[DIMENSIONS] = {data[0], data[1]};
    if (DIMENSIONS > 2) data[0] = point[2];
    data[1] = DIMENSIONS > 2 ? point[2] : point[1];
    data[2] = third<2>(data[3]);
}

int main() {
    int *data;
    cudaMalloc(&data, 4 * sizeof(int));
    cudaMemset(data, 0, 4 * sizeof(int));
    pick<<<1, 1>>>(data);
    return cudaFree(data);
}
