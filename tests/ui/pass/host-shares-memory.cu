// The host uses pinned and managed memory while work is pending, without a race.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sys/wait.h>
#include <unistd.h>

constexpr int N = 3000, HALF = N / 2;

struct List {
    int *values;
};
__managed__ int launches;

__global__ void square(int *out, const int *in, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = in[i] * in[i];
}
__global__ void count(List *list) { list->values[0] = ++launches; }
__global__ void publish(int *data, volatile int *flag) {
    *data = 42;
    __threadfence_system();
    *flag = 1;
}
__global__ void answer(int *data, volatile int *flag) {
    for (int turn = 1; turn < 20; turn += 2) {
        while (*flag != turn) {}
        __threadfence_system();
        *data += 1;
        __threadfence_system();
        *flag = turn + 1;
    }
}

void check(const char *what, bool is_right) { printf("%s: %s\n", what, is_right ? "right" : "wrong"); }

int exit_status_of(int (*child)()) {
    fflush(stdout);
    if (fork() == 0) exit(child());
    int status;
    wait(&status);
    return WEXITSTATUS(status);
}

int main() {
    int *pinned, *managed, *device;
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMallocHost(&pinned, N * 4), cudaMallocManaged(&managed, N * 4), cudaMalloc(&device, N * 4);
    for (int i = 0; i < N; i++) pinned[i] = i;

    square<<<1, 128>>>(managed, pinned, HALF);
    for (int i = HALF; i < N; i++) managed[i] = pinned[i - HALF];
    cudaDeviceSynchronize();
    check("the other half of a page", managed[HALF - 1] == (HALF - 1) * (HALF - 1) && managed[HALF + 9] == 9);

    FILE *file = tmpfile();
    square<<<1, 128>>>(managed, pinned, HALF);
    bool is_done = write(fileno(file), pinned, HALF * 4) == HALF * 4;
    is_done &= pread(fileno(file), pinned + HALF, HALF * 4, 0) == HALF * 4;
    square<<<1, 128>>>(managed, pinned, HALF);
    rewind(file), is_done &= fread(managed + HALF, 4, HALF, file) == HALF;
    square<<<1, 128>>>(managed, pinned, HALF);
    is_done &= std::ofstream("/dev/null").write((char *)pinned, N * 4).good();
    cudaDeviceSynchronize();
    check("files", is_done && pinned[HALF + 9] == 9 && managed[N - 1] == HALF - 1);

    square<<<1, 128, 0, stream>>>(device, pinned, HALF);
    cudaMemcpyAsync(pinned, device, HALF * 4, cudaMemcpyDeviceToHost, stream);
    cudaLaunchHostFunc(stream, [](void *values) { ((int *)values)[3] += 1; }, pinned);
    square<<<1, 128, 0, stream>>>(managed, pinned, 4);
    cudaStreamSynchronize(stream);
    check("a host function", managed[3] == 100);

    List *list;
    cudaMallocManaged(&list, sizeof(List));
    cudaMallocManaged(&list->values, 4);
    count<<<1, 1>>>(list), count<<<1, 1>>>(list);
    cudaMemcpy(pinned, device, 4, cudaMemcpyDeviceToHost);
    check("a copy as the wait", launches == 2 && list->values[0] == 2);

    int *own = (int *)malloc(N * 4);
    cudaHostRegister(own, N * 4, 0);
    square<<<1, 128>>>(own, pinned, 4);
    cudaHostUnregister(own);
    check("registered memory", own[3] == 100);
    free(own);

    volatile int *flag = pinned + 1;
    *flag = 0;
    publish<<<1, 1>>>(pinned, flag);
    while (!*flag) {}
    check("a flag from the device", pinned[0] == 42);
    cudaDeviceSynchronize();

    *flag = 0, pinned[0] = 0;
    answer<<<1, 1>>>(pinned, flag);
    for (int turn = 1; turn < 20; turn += 2) {
        pinned[0] *= 2;
        __atomic_store_n(flag, turn, __ATOMIC_RELEASE);
        while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) == turn) {}
    }
    check("flags both ways", pinned[0] == 1023);
    cudaDeviceSynchronize();

    check("a child", exit_status_of([] { return execlp("sh", "sh", "-c", "echo > /dev/null; exit 7", nullptr); }) == 7);
    cudaFree(list->values), cudaFree(list), cudaFree(managed), cudaFree(device), cudaFreeHost(pinned);
}
