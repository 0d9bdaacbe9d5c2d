// What the pairs share. A pair computes one thing on the GPU and on the CPU, which round differently.
// `PROGRAM NAME` runs it as it should be, `PROGRAM NAME fault` with a small fault in the kernel, and `PROGRAM` lists them.
#pragma once
#include <cmath>
#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>
#include <warpcheck.h>

template <class T> struct OnDevice {
    T *data;
    size_t count;
    explicit OnDevice(const std::vector<T> &values) : count(values.size()) {
        cudaMalloc(&data, count * sizeof(T));
        cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
    }
    explicit OnDevice(size_t count) : OnDevice(std::vector<T>(count)) {}
    OnDevice(const OnDevice &) = delete;
    ~OnDevice() { cudaFree(data); }
    operator T *() const { return data; }
};

template <class T> std::vector<T> between(double low, double high, size_t count) {
    static unsigned long long state = 1;
    std::vector<T> values(count);
    for (T &value : values) {
        state = state * 6364136223846793005ull + 1442695040888963407ull;
        value = T(low + (high - low) * (state >> 11) / 9007199254740992.0);
    }
    return values;
}

template <class T> void check(const OnDevice<T> &gpu, const std::vector<T> &cpu) {
    warpcheck::compare("result", gpu.data, gpu.count);
    warpcheck::reference("result", cpu.data(), cpu.size());
}

// Calls `body(i)` in one thread for each i below `count`.
template <class Body> __global__ void each(int count, Body body) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) body(i);
}

template <class Body> void launch(int count, Body body) { each<<<(count + 127) / 128, 128>>>(count, body); }

struct Pair {
    const char *name;
    void (*run)(bool fault);
};

template <size_t N> int choose(const Pair (&pairs)[N], int argc, char **argv) {
    for (const Pair &pair : pairs) {
        if (argc == 1) puts(pair.name);
        else if (!strcmp(argv[1], pair.name)) pair.run(argc > 2);
    }
    return 0;
}
