// Many steps in time, over which differences grow. Most faults start late, when rounding has had time to add up.
#include "pair.h"

enum class Swap { Pointers, DeviceCopy, ThroughHost };

// Applies `rule(now, i, fault)` to every cell `steps` times, and compares after every `every` steps.
template <class T, class Rule>
void evolve(std::vector<T> now, int steps, int every, int faulty_from, Rule rule, Swap swap = Swap::Pointers) {
    std::vector<T> next = now, fetched = now;
    OnDevice<T> from(now), to(now.size());
    size_t bytes = now.size() * sizeof(T);
    for (int step = 1; step <= steps; step++) {
        bool fault = step >= faulty_from;
        launch(now.size(), [=, from = from.data, to = to.data] __device__(int i) { to[i] = rule(from, i, fault); });
        if (swap == Swap::Pointers) std::swap(from.data, to.data);
        if (swap == Swap::DeviceCopy) cudaMemcpy(from, to, bytes, cudaMemcpyDeviceToDevice);
        if (swap == Swap::ThroughHost) {
            cudaMemcpy(fetched.data(), to, bytes, cudaMemcpyDeviceToHost);
            cudaMemcpy(from, fetched.data(), bytes, cudaMemcpyHostToDevice);
        }
        for (size_t i = 0; i < now.size(); i++) next[i] = rule(now.data(), i, false);
        now.swap(next);
        if (step % every == 0) check(from, now);
    }
}

constexpr int N = 256, NEVER = 1 << 30;

struct Heat {
    __host__ __device__ float operator()(const float *u, int i, bool fault) const {
        if (i == 0 || i == N - 1) return u[i];
        return 0.4f * u[i] + 0.3f * u[i - 1] + 0.3f * u[fault && i == 100 ? i : i + 1];
    }
};

// The first N cells hold the displacement, and the rest what it was a step earlier.
template <class T> struct Wave {
    __host__ __device__ T operator()(const T *u, int i, bool fault) const {
        if (i >= N) return u[i - N];
        T bend = u[(i + 1) % N] - 2 * u[i] + u[(i + N - 1) % N];
        return 2 * u[i] - u[i + N] + T(fault ? 0.701 : 0.7) * bend;
    }
};

// Even cells hold an angle, and odd ones its speed.
struct Pendulums {
    __host__ __device__ float operator()(const float *u, int i, bool fault) const {
        float speed = u[i | 1] - 0.01f * sinf(u[i & ~1]);
        return i & 1 ? speed : u[i] + 0.01f * (fault ? u[i | 1] : speed);
    }
};

struct Lorenz {
    __host__ __device__ double operator()(const double *u, int i, bool fault) const {
        double x = u[i / 3 * 3], y = u[i / 3 * 3 + 1], z = u[i / 3 * 3 + 2];
        double slopes[] = {10 * (y - x), x * (28 - z) - y, x * y - (fault ? 2.6667 : 8.0 / 3) * z};
        return u[i] + 0.01 * (i % 3 == 0 ? slopes[0] : i % 3 == 1 ? slopes[1] : slopes[2]);
    }
};

template <class T> std::vector<T> string_at_rest() {
    auto u = between<T>(-1, 1, 2 * N);
    std::copy_n(u.begin(), N, u.begin() + N);
    return u;
}

void heat(bool fault) { evolve(between<float>(0, 1, N), 600, 1, fault ? 500 : NEVER, Heat()); }
void heat_at_the_end(bool fault) { evolve(between<float>(0, 1, N), 600, 600, fault ? 1 : NEVER, Heat()); }
void float_wave(bool fault) { evolve(string_at_rest<float>(), 400, 1, fault ? 300 : NEVER, Wave<float>()); }
void wave_by_copy(bool fault) { evolve(string_at_rest<double>(), 600, 1, fault ? 500 : NEVER, Wave<double>(), Swap::DeviceCopy); }
void wave_by_host(bool fault) { evolve(string_at_rest<double>(), 600, 50, fault ? 500 : NEVER, Wave<double>(), Swap::ThroughHost); }
void pendulums(bool fault) { evolve(between<float>(-1, 1, 64), 1000, 10, fault ? 1 : NEVER, Pendulums()); }
void chaos(bool fault) { evolve(between<double>(1, 9, 48), 4000, 20, fault ? 500 : NEVER, Lorenz()); }
void chaos_at_the_end(bool fault) { evolve(between<double>(1, 9, 48), 5000, 5000, fault ? 1 : NEVER, Lorenz()); }

const Pair PAIRS[] = {
    {"heat", heat},
    {"heat-at-the-end", heat_at_the_end},
    {"float-wave", float_wave},
    {"wave-by-device-copy", wave_by_copy},
    {"wave-through-host", wave_by_host},
    {"pendulums", pendulums},
    {"chaos", chaos},
    {"chaos-at-the-end", chaos_at_the_end},
};

int main(int argc, char **argv) { return choose(PAIRS, argc, argv); }
