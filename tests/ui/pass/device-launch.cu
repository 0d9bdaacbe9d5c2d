// Kernels that launch kernels, with every way of ordering them.
//@ flags: -rdc=true
#include <cstdio>

const int N = 256;

__global__ void add(int *data, int amount) { data[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void twice(int *data) { data[threadIdx.x] *= 2; }

__global__ void show(const char *name, const int *data, int count) {
    long long sum = 0;
    for (int i = 0; i < count; i++) sum += data[i] * (i + 1LL);
    printf("%s: %lld\n", name, sum);
}

__global__ void after_a_barrier(int *data) {
    data[threadIdx.x] = threadIdx.x;
    __syncthreads();
    if (threadIdx.x != 0) return;
    show<<<1, 1, 0, cudaStreamTailLaunch>>>("in the block's stream", data, N);
    add<<<2, N / 2>>>(data, 3);
    twice<<<1, N>>>(data);
}

__global__ void each_its_own(int *data) {
    int *row = data + (blockIdx.x * blockDim.x + threadIdx.x) * 4;
    for (int i = 0; i < 4; i++) row[i] = blockIdx.x + i;
    add<<<1, 4, 0, cudaStreamFireAndForget>>>(row, threadIdx.x);
    if (row == data) show<<<1, 1, 0, cudaStreamTailLaunch>>>("fired and forgotten", data, N);
}

__global__ void with_events(int *data) {
    cudaStream_t left, right;
    cudaEvent_t done;
    cudaStreamCreateWithFlags(&left, cudaStreamNonBlocking), cudaStreamCreateWithFlags(&right, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&done, cudaEventDisableTiming);
    cudaMemsetAsync(data, 0, N / 2 * sizeof(int), left);
    add<<<1, N / 2, 0, left>>>(data, 5);
    cudaEventRecord(done, left), cudaStreamWaitEvent(right, done, 0);
    cudaMemcpyAsync(data + N / 2, data, N / 2 * sizeof(int), cudaMemcpyDeviceToDevice, right);
    cudaMemset2DAsync(data, 64, 0, 8, 4, right);
    cudaMemcpy2DAsync(data + 128, 32, data, 64, 16, 3, cudaMemcpyDeviceToDevice, right);
    show<<<1, 1, 0, right>>>("after an event", data, N);
    cudaEventDestroy(done), cudaStreamDestroy(left), cudaStreamDestroy(right);
}

// The next grid in a stream waits for the children of the one before.
__global__ void fold(int *data, int count) {
    if (count == 1) return;
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    for (int i = 0; i < count / 2; i++) data[i] += data[count - 1 - i];
    fold<<<1, 1, 0, stream>>>(data, count / 2);
    cudaStreamDestroy(stream);
}

__global__ void nested(int *data) {
    fold<<<1, 1>>>(data, N);
    show<<<1, 1>>>("after grandchildren", data, 1);
}

// A tail launch's own tail comes before the next one of its parent.
__global__ void iterate(int *data, int steps) {
    data[blockIdx.x] = data[blockIdx.x] % 1000 * 3 + steps;
    if (blockIdx.x == 0 && steps > 0) iterate<<<gridDim, 1, 0, cudaStreamTailLaunch>>>(data, steps - 1);
}

__global__ void tails(int *data) {
    iterate<<<4, 1, 0, cudaStreamTailLaunch>>>(data, 50);
    show<<<1, 1, 0, cudaStreamTailLaunch>>>("after a chain of tails", data, 4);
}

__device__ unsigned tickets;

__global__ void last_block_launches(int *data) {
    data[blockIdx.x * blockDim.x + threadIdx.x] = blockIdx.x;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0 && atomicAdd(&tickets, 1) == gridDim.x - 1) show<<<1, 1>>>("by the last block", data, N);
}

struct Padded {
    char amount;
    int *data;
};

__global__ void release(Padded it) {
    printf("from the heap: %d\n", it.data[7] + it.amount);
    cudaFree(it.data);
}

__global__ void on_the_heap() {
    Padded it;
    it.amount = 2;
    cudaMalloc(&it.data, 8 * sizeof(int));
    cudaMemsetAsync(it.data, 0, 8 * sizeof(int));
    add<<<1, 8>>>(it.data, 40);
    release<<<1, 1>>>(it);
}

__device__ volatile int is_ready;

__global__ void answer(int *data) {
    *data = 42;
    __threadfence();
    is_ready = 1;
}

// No GPU promises to start a child while its parent runs, but they do.
__global__ void waits_for_its_child(int *data) {
    answer<<<1, 1, 0, cudaStreamFireAndForget>>>(data);
    for (int polls = 0; !is_ready && polls < 100000000;) polls++;
    __threadfence();
    printf("polled: %d\n", *data);
}

__global__ void mark(int *found) { *found = 1; }
__global__ void all_store_the_same(int *found) { mark<<<1, 1>>>(found); }

__global__ void spell(char *letter) { *letter += 1; }

__global__ void neighbouring_bytes(char *letters) {
    letters[threadIdx.x] = 'a';
    __syncwarp();
    spell<<<1, 1, 0, cudaStreamFireAndForget>>>(letters + (threadIdx.x ^ 1));
}

int main() {
    int *data;
    cudaMalloc(&data, N * sizeof(int));
    after_a_barrier<<<1, N>>>(data);
    each_its_own<<<4, N / 16>>>(data);
    with_events<<<1, 1>>>(data);
    nested<<<1, 1>>>(data);
    tails<<<1, 1>>>(data);
    last_block_launches<<<8, N / 8>>>(data);
    on_the_heap<<<1, 1>>>();
    waits_for_its_child<<<1, 1>>>(data);
    neighbouring_bytes<<<1, 64>>>((char *)data);
    all_store_the_same<<<4, 1>>>(data);
    int found;
    cudaMemcpy(&found, data, sizeof found, cudaMemcpyDeviceToHost);
    printf("on the host: %d\n", found);
    return cudaFree(data);
}
