// CUDA in forked children, in static destructors, and with per-thread default streams.
//@ flags: --default-stream=per-thread
#include <cstdio>
#include <cstdlib>
#include <sys/wait.h>
#include <unistd.h>

__global__ void say(int number) { printf("kernel %d\n", number); }
__global__ void set(int *value, int to) { *value = to; }

struct Owner {
    int *value = nullptr;
    ~Owner() { cudaFree(value); }
} owner;

int nested(int number) {
    say<<<1, 1>>>(number);
    return number + 1;
}

int main() {
    for (int child = 0; child < 2; child++) {
        if (fork() == 0) {
            say<<<1, 1>>>(child);
            return cudaDeviceSynchronize();
        }
        wait(nullptr);
    }
    say<<<1, 1>>>(nested(2));
    printf("before the wait\n");
    cudaStreamSynchronize(0);
    printf("after the wait\n");
    cudaMalloc(&owner.value, sizeof(int));
    set<<<1, 1>>>(owner.value, 5);
}
