// Atomics of 128 bits, and local arrays whose size differs from thread to thread.
#include <cstdio>

struct alignas(16) Pair {
    unsigned long long count, sum;
};

__device__ Pair total, last;

__device__ void add(Pair *pair, unsigned term) {
    for (Pair guess{}, seen;; guess = seen) {
        seen = atomicCAS(pair, guess, Pair{guess.count + 1, guess.sum + term});
        if (seen.count == guess.count && seen.sum == guess.sum) return;
    }
}

__device__ __noinline__ unsigned squares(unsigned count, unsigned depth) {
    unsigned *values = static_cast<unsigned *>(alloca(count * sizeof *values)), sum = 0;
    for (unsigned i = 0; i < count; i++) values[i] = i * i + depth;
    if (depth > 0) sum = squares(count / 2 + 1, depth - 1);
    for (unsigned i = 0; i < count; i++) sum = sum * 3 + values[i * 7 % count];
    return sum;
}

// Without the restores, this would take far more than the stack has.
__device__ unsigned reuse(unsigned bytes) {
    unsigned sum = 0;
    for (unsigned i = 0; i < 100; i++)
        asm volatile("{.reg .u64 saved, at; stacksave.u64 saved; alloca.u64 at, %2, 16; st.local.u32 [at + 60], %1;"
                     "ld.local.u32 %0, [at + 60]; stackrestore.u64 saved;}" : "=r"(sum) : "r"(sum + i), "l"(bytes + 64ull));
    return sum;
}

__global__ void gather() {
    __shared__ Pair own;
    if (threadIdx.x == 0) own = {};
    __syncthreads();
    add(&own, squares(threadIdx.x % 9 + 1, threadIdx.x % 3) + reuse(threadIdx.x));
    __syncthreads();
    Pair old = atomicExch(&last, Pair{own.count, 5});
    add(&total, own.sum + old.count * old.sum);
}

int main() {
    gather<<<3, 40>>>();
    Pair result;
    cudaMemcpyFromSymbol(&result, total, sizeof result);
    printf("%llu %llu\n", result.count, result.sum);
}
