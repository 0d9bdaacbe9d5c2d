// Formulas that cancel, that the GPU fuses, or that call the maths library. This is also built with --use_fast_math.
#include "pair.h"

constexpr int N = 4096;

// Applies `formula(x, y, fault)` to random numbers on both sides. The CPU's never has the fault.
template <class T, class Formula> void apply(double low, double high, bool fault, Formula formula) {
    auto x = between<T>(low, high, N), y = between<T>(low, high, N);
    std::vector<decltype(formula(x[0], y[0], false))> want(N);
    OnDevice gpu_x(x), gpu_y(y);
    OnDevice out(want);
    launch(N, [=, x = gpu_x.data, y = gpu_y.data, out = out.data] __device__(int i) { out[i] = formula(x[i], y[i], fault); });
    for (int i = 0; i < N; i++) want[i] = formula(x[i], y[i], false);
    check(out, want);
}

#define PAIR(name, T, low, high, formula)                                                                              \
    struct name {                                                                                                      \
        __host__ __device__ auto operator()(T x, T y, bool fault) const { return formula; }                            \
        static void run(bool fault) { apply<T>(low, high, fault, name()); }                                            \
    }

__host__ __device__ int escape_time(float cx, float cy, float limit) {
    int steps = 0;
    for (float x = 0, y = 0; steps < 200 && x * x + y * y < limit; steps++) {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
    }
    return steps;
}

PAIR(Squares, float, 1000, 1001, x * x - (fault ? y * (y + 0.01f) : y * y));
PAIR(Polynomial, double, 0.99, 1.01, (((x - 4) * x + 6) * x - 4) * x + (fault ? 1 + 1e-11 * y : 1));
PAIR(Quadratic, float, 20, 30, (sqrtf(x * x - (fault ? 0.101f : 0.1f) * y) - x) / 2);
PAIR(Cosine, float, 0.02, 0.1, (1 - cosf(x)) / (x * (fault ? sinf(y) : y)));
PAIR(Gaussian, float, -5, 5, expf(-x * x / 2) * (fault ? 0.399f : 0.39894228f) + 1e-9f * y);
PAIR(Logistic, float, -8, 8, logf(1 + expf(x)) - (fault ? 1.001f : 1) * y);
PAIR(Power, double, 0.5, 9, pow(x, y) * sin(x * y) - (fault ? logf(x) : log(x)));
PAIR(Distance, double, -1, 1, fault ? sqrtf(x * x + y * y) : sqrt(x * x + y * y));
PAIR(Escape, float, -1, 0.4, escape_time(x, y, fault ? 3.5f : 4));

const Pair PAIRS[] = {
    {"difference-of-squares", Squares::run}, {"polynomial-near-root", Polynomial::run},
    {"quadratic-root", Quadratic::run},      {"one-minus-cosine", Cosine::run},
    {"gaussian", Gaussian::run},             {"softplus", Logistic::run},
    {"power", Power::run},                   {"distance", Distance::run},
    {"escape-time", Escape::run},
};

int main(int argc, char **argv) { return choose(PAIRS, argc, argv); }
