// The two random generators, as in src/random.rs.
#pragma once
#include <cstdint>

enum class Generator : uint32_t { XORWOW, MRG32K3A };

struct Random {
    Generator generator;
    uint32_t state[6];

    __device__ uint32_t next() { return generator == Generator::XORWOW ? xorwow() : mrg32k3a(); }

    __device__ uint32_t below(uint32_t count) { return uint64_t{next()} * count >> 32; }

    // In (0, 1].
    __device__ float fraction() { return float((next() >> 8) + 1) / (1 << 24); }

    // Marsaglia, "Xorshift RNGs" (2003): a 160-bit xorshift plus a counter.
    __device__ uint32_t xorwow() {
        const uint32_t t = state[0] ^ state[0] >> 2;
        for (int k = 0; k < 4; k++) state[k] = state[k + 1];
        state[4] ^= state[4] << 4 ^ t ^ t << 1;
        state[5] += 362437;
        return state[4] + state[5];
    }

    // L'Ecuyer, "Good parameters and implementations for combined multiple recursive random number generators" (1999).
    __device__ uint32_t mrg32k3a() {
        constexpr uint64_t M1 = 4294967087, M2 = 4294944443;
        const uint32_t first = (uint64_t{1403580} * state[1] + 810728 * (M1 - state[0])) % M1;
        const uint32_t second = (uint64_t{527612} * state[5] + 1370589 * (M2 - state[3])) % M2;
        state[0] = state[1], state[1] = state[2], state[2] = first;
        state[3] = state[4], state[4] = state[5], state[5] = second;
        return first > second ? first - second : first + M1 - second;
    }
};
