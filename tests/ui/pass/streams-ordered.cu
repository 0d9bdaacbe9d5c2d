// Every documented way of ordering work in different streams, and sharing that needs no order.
#include <cassert>
#include <cstdio>
#include <thread>
#include <vector>

constexpr int N = 1000, BYTES = N * sizeof(int);

__global__ void add(int *values, int first, int step, int amount) {
    for (int i = first + threadIdx.x * step; i < N; i += blockDim.x * step) values[i] += amount;
}
__global__ void set_bytes(char *bytes, int parity) { bytes[2 * threadIdx.x + parity] = 1; }
__global__ void scatter(int *values, int parity) { values[threadIdx.x * threadIdx.x % 499 * 2 + parity] = 1; }
__global__ void total(int *sum, const int *values) { atomicAdd(sum, values[threadIdx.x]); }
__global__ void produce(int *values, volatile int *flag) {
    values[0] = 42;
    __threadfence();
    *flag = 1;
}
__global__ void consume(int *values, volatile int *flag) {
    while (!*flag) {}
    __threadfence();
    values[1] = values[0];
}

int *values, *word;
cudaStream_t blocking, one, two;
cudaEvent_t event;

void bump(cudaStream_t stream) { add<<<1, 64, 0, stream>>>(values, 0, 1, 1); }

void expect(const char *what, const int *where, int expected) {
    int found;
    cudaDeviceSynchronize();
    cudaMemcpy(&found, where, sizeof found, cudaMemcpyDeviceToHost);
    printf("%s: %s\n", what, found == expected && cudaGetLastError() == cudaSuccess ? "right" : "wrong");
    cudaMemset(values, 0, BYTES), cudaMemset(word, 0, sizeof found), cudaDeviceSynchronize();
}

int main() {
    cudaStreamCreate(&blocking), cudaEventCreate(&event);
    for (cudaStream_t *stream : {&one, &two}) cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
    cudaMalloc(&values, BYTES), cudaMalloc(&word, sizeof(int));
    cudaMemset(values, 0, BYTES);

    bump(blocking), bump(0), bump(cudaStreamPerThread), bump(cudaStreamLegacy), bump(blocking);
    expect("the legacy stream", values, 5);

    bump(one), cudaEventRecord(event, one), cudaStreamWaitEvent(blocking, event);
    cudaEventRecord(event, blocking), cudaStreamWaitEvent(two, event), bump(two);
    expect("a chain of events", values, 2);

    bump(one), cudaStreamSynchronize(one), bump(two), cudaEventRecord(event, two);
    while (cudaEventQuery(event) == cudaErrorNotReady) {}
    bump(one);
    expect("the host's waits and queries", values, 3);

    for (int round = 0; round < 50; round++) {
        cudaStream_t passing;
        cudaStreamCreateWithFlags(&passing, cudaStreamNonBlocking);
        cudaStreamWaitEvent(passing, event), bump(passing), cudaEventRecord(event, passing);
        cudaStreamDestroy(passing);
        if (round % 7 == 0) cudaEventSynchronize(event);
    }
    expect("destroyed streams", values, 50);

    add<<<1, 64, 0, one>>>(values, 0, 2, 1), add<<<1, 64, 0, two>>>(values, 1, 2, 2);
    expect("alternate elements", values + 1, 2);

    set_bytes<<<1, 64, 0, one>>>((char *)values, 0), set_bytes<<<1, 64, 0, two>>>((char *)values, 1);
    expect("alternate bytes", values, 0x01010101);

    scatter<<<1, 200, 0, one>>>(values, 0), scatter<<<1, 200, 0, two>>>(values, 1);
    expect("scattered elements", values + 9, 1);

    cudaMemset2DAsync(values, 8, 1, 4, N / 2, one), cudaMemset2DAsync(values + 1, 8, 2, 4, N / 2, two);
    expect("alternate rows", values + 1, 0x02020202);

    bump(0), cudaDeviceSynchronize();
    total<<<1, 64, 0, one>>>(word, values), total<<<1, 64, 0, two>>>(word, values);
    expect("shared reads and atomics", word, 128);

    produce<<<1, 1>>>(values, word), consume<<<1, 1>>>(values, word);
    expect("a flag within a stream", values + 1, 42);
    produce<<<1, 1, 0, one>>>(values, word), consume<<<1, 1, 0, two>>>(values, word);
    expect("a flag between kernels", values + 1, 42);
consume<<<1, 1, 0, two>>>(values, word), produce<<<1, 1, 0, one>>>(values, word);
    expect("a flag, with the reader first", values + 1, 42);
    consume<<<1, 1, 0, two>>>(values, word), bump(one), cudaMemsetAsync(word, 1, sizeof(int), one);
    expect("a flag that a memset sets", values + 1, 1);

    int *scratch;
    cudaMallocAsync(&scratch, BYTES, one), cudaEventRecord(event, one), cudaStreamWaitEvent(two, event);
    cudaMemsetAsync(scratch, 1, BYTES, two), cudaMemcpyAsync(values, scratch, BYTES, cudaMemcpyDefault, two);
    cudaFreeAsync(scratch, two);
    expect("a pool", values, 0x01010101);

    std::vector<int> pageable(N, 7);
    cudaMemcpyAsync(values, pageable.data(), BYTES, cudaMemcpyHostToDevice, one);
    pageable.assign(N, 0), bump(one);
    cudaMemcpyAsync(pageable.data(), values, BYTES, cudaMemcpyDeviceToHost, one);
    assert(pageable[N - 1] == 8);
    expect("pageable memory", values, 8);

    std::vector<std::thread> threads;
    for (int t = 0; t < 4; t++)
        threads.emplace_back([t] {
            for (int round = 0; round < 200; round++) {
                add<<<1, 64, 0, cudaStreamPerThread>>>(values, t, 4, 1);
                if (round % 10 == 0) cudaStreamSynchronize(cudaStreamPerThread);
            }
        });
    for (std::thread &thread : threads) thread.join();
    expect("host threads", values + N - 1, 200);

    cudaFree(values), cudaFree(word);
}
