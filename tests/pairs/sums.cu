// Sums that the GPU adds in another order than the CPU.
#include <cuda_fp16.h>
#include "pair.h"

constexpr int BLOCK = 256;

// Adds `term(i)` for each i below `count` into `*total`: by thread, then by shuffles, then by atomics.
template <class T, class Term> __global__ void add_up(T *total, int count, Term term) {
    T mine = 0;
    for (int i = blockIdx.x * BLOCK + threadIdx.x; i < count; i += gridDim.x * BLOCK) mine += term(i);
    for (int step = 16; step > 0; step /= 2) mine += __shfl_down_sync(~0u, mine, step);
    if (threadIdx.x % 32 == 0) atomicAdd(total, mine);
}

template <class T, class Term> T running_sum(int count, Term term) {
    T total = 0;
    for (int i = 0; i < count; i++) total += term(i);
    return total;
}

// The fault leaves out the last `lost` terms.
template <class T> void plain_sum(const std::vector<T> &x, int lost) {
    OnDevice<T> on_gpu(x), total(1);
    add_up<<<4, BLOCK>>>(total.data, x.size() - lost, [x = on_gpu.data] __device__(int i) { return x[i]; });
    check(total, {running_sum<T>(x.size(), [&](int i) { return x[i]; })});
}

void random_floats(bool fault) { plain_sum(between<float>(0, 1, 100000), fault ? 32 : 0); }
void random_doubles(bool fault) { plain_sum(between<double>(0, 1, 100000), fault); }
void mixed_signs(bool fault) { plain_sum(between<float>(-1, 1, 20000), fault); }
void equal_terms(bool fault) { plain_sum(std::vector<float>(50000, 0.1f), fault ? 256 : 0); }

void harmonic_series(bool fault) {
    auto term = [] __host__ __device__(int i) { return 1.0f / (i + 1); };
    OnDevice<float> total(1);
    add_up<<<4, BLOCK>>>(total.data, 200000, [=] __device__(int i) { return term(i + fault); });
    check(total, {running_sum<float>(200000, term)});
}

void sample_variance(bool fault) {
    constexpr int N = 8192;
    auto x = between<float>(-1, 1, N);
    OnDevice<float> on_gpu(x), total(1);
    add_up<<<2, BLOCK>>>(total.data, N, [x = on_gpu.data] __device__(int i) { return x[i] * x[i]; });
    launch(1, [fault, total = total.data] __device__(int) { *total /= fault ? N : N - 1; });
    check(total, {running_sum<float>(N, [&](int i) { return x[i] * x[i]; }) / (N - 1)});
}

void log_sum_exp(bool fault) {
    constexpr int N = 60000;
    std::vector<float> x(N);
    for (int i = 0; i < N; i++) x[i] = -0.3f * (i % 3);
    OnDevice<float> on_gpu(x), total(1);
    add_up<<<4, BLOCK>>>(total.data, fault ? N / 1024 * 1024 : N, [x = on_gpu.data] __device__(int i) { return expf(x[i]); });
    launch(1, [total = total.data] __device__(int) { *total = logf(*total); });
    check(total, {std::log(running_sum<float>(N, [&](int i) { return std::exp(x[i]); }))});
}

void one_thread_against_doubles(bool fault) {
    constexpr int N = 30000;
    OnDevice<float> on_gpu(std::vector<float>(N, 0.3f)), total(1);
    launch(1, [fault, x = on_gpu.data, total = total.data] __device__(int) {
        for (int i = fault ? 100 : 0; i < N; i++) *total += x[i];
    });
    check(total, {float(N * double(0.3f))});
}

template <class T> void product(bool fault) {
    constexpr int N = 48;
    auto a = between<T>(-1, 1, N * N), b = between<T>(-1, 1, N * N), c = a;
    OnDevice<T> gpu_a(a), gpu_b(b), gpu_c(N * N);
    launch(N * N, [fault, a = gpu_a.data, b = gpu_b.data, c = gpu_c.data] __device__(int i) {
        T total = 0;
        for (int k = N - 1; k >= (fault && i == 1000); k--) total += a[i / N * N + k] * b[k * N + i % N];
        c[i] = total;
    });
    for (int i = 0; i < N * N; i++)
        c[i] = T(running_sum<double>(N, [&](int k) { return double(a[i / N * N + k]) * double(b[k * N + i % N]); }));
    check(gpu_c, c);
}

void prefix_sums(bool fault) {
    constexpr int N = 4096;
    auto x = between<float>(-1, 2, N);
    OnDevice<float> from(x), to(N);
    for (int step = 1; step < N; step *= 2, std::swap(from.data, to.data))
        launch(N, [=, from = from.data, to = to.data] __device__(int i) {
            to[i] = from[i] + (i >= step + (fault && step == 2048) ? from[i - step] : 0.0f);
        });
    for (int i = 1; i < N; i++) x[i] += x[i - 1];
    check(from, x);
}

const Pair PAIRS[] = {
    {"random-floats", random_floats},     {"random-doubles", random_doubles},
    {"mixed-signs", mixed_signs},         {"equal-terms", equal_terms},
    {"harmonic-series", harmonic_series}, {"sample-variance", sample_variance},
    {"log-sum-exp", log_sum_exp},         {"one-thread-against-doubles", one_thread_against_doubles},
    {"float-product", product<float>},    {"half-product", product<__half>},
    {"prefix-sums", prefix_sums},
};

int main(int argc, char **argv) { return choose(PAIRS, argc, argv); }
