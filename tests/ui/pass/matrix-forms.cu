// Matrix instructions on seeded operands, edge values included. Each line of output is a digest of one form's results.
#include <cstdint>
#include <cstdio>

struct Type {
    int bits, exponent_bits;  // An integer has no exponent.
};
constexpr Type f16{16, 5}, bf16{16, 8}, f32{32, 8}, tf32 = f32, f64{64, 11}, e4m3{8, 4}, e5m2{8, 5}, integer{32, 0};

enum Trial { NEAR_ONE, SPREAD, TINY, SPARSE, LARGE, NON_FINITE, ZEROS, TRIALS };

__device__ uint64_t mix(uint64_t x) {
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9;
    return x ^ x >> 32;
}

__device__ uint64_t element(Type type, bool is_addend, int trial, uint64_t noise) {
    if (!type.exponent_bits) return uint32_t(is_addend && trial % 2 ? 0x80000000 + int16_t(noise) / 16 : noise);
    int fraction_bits = type.bits - 1 - type.exponent_bits, top = (1 << type.exponent_bits) - 1, bias = top / 2;
    int small = noise >> 52 & 3, wide = noise >> 54 & 7, chance = noise >> 57 & 31;
    uint64_t fraction = noise & ((1ull << fraction_bits) - 1), exponent = bias + small - 2;
    if (trial == SPREAD) exponent = bias + wide - 2 * small;
    if (trial == TINY) exponent = is_addend || type.exponent_bits < 8 ? small : bias / 2 - wide;
    if (trial == LARGE) exponent = is_addend ? top - 1 : bias + bias / 2 + small - 2;
    if (trial == NON_FINITE && chance < 2) exponent = top, fraction *= chance;
    if (trial == ZEROS || (trial == SPARSE && chance < 20)) exponent = fraction = 0;
    return (noise >> 63 << type.exponent_bits | exponent) << fraction_bits | fraction;
}

// The registers of A, B and C start at 0, 8 and 16.
__device__ __noinline__ void fill(uint64_t *registers, Type a, Type b, Type c, int trial) {
#pragma unroll 1
    for (int i = 0; i < 24; i++) {
        Type type = i < 8 ? a : i < 16 ? b : c;
        registers[i] = 0;
#pragma unroll 1
        for (int shift = 0; shift < 32; shift += type.bits)
            registers[i] |= element(type, i >= 16, trial, mix(trial << 24 | threadIdx.x << 16 | i << 8 | shift | 128)) << shift;
    }
}

__device__ __noinline__ void show(const char *form, uint64_t digest) {
    unsigned sum = __reduce_add_sync(~0u, unsigned(mix(digest + threadIdx.x)));
    if (threadIdx.x == 0) printf("%08x %s\n", sum, form);
}

#define D1 "{%0}"
#define D2 "{%0,%1}"
#define D4 "{%0,%1,%2,%3}"
#define D8 "{%0,%1,%2,%3,%4,%5,%6,%7}"
#define A1 "{%8}"
#define A2 "{%8,%9}"
#define A4 "{%8,%9,%10,%11}"
#define A8 "{%8,%9,%10,%11,%12,%13,%14,%15}"
#define B1 "{%16}"
#define B2 "{%16,%17}"
#define B4 "{%16,%17,%18,%19}"
#define B8 "{%16,%17,%18,%19,%20,%21,%22,%23}"
#define C2 "{%24,%25}"
#define C4 "{%24,%25,%26,%27}"
#define C8 "{%24,%25,%26,%27,%28,%29,%30,%31}"
#define EIGHT(as, r) as(r[0]), as(r[1]), as(r[2]), as(r[3]), as(r[4]), as(r[5]), as(r[6]), as(r[7])
#define IN32(x) "r"(uint32_t(x))
#define IN64(x) "l"(x)
#define OUT32(x) "+r"(x)
#define OUT64(x) "+l"(x)

#define MULTIPLY(...) MULTIPLY_AFTER(, __VA_ARGS__)
#define MULTIPLY_AFTER(step, width, form, a, b, c, operands)                                                       \
    digest = 0;                                                                                                    \
    _Pragma("unroll 1") for (int trial = 0; trial < TRIALS; trial++) {                                             \
        uint##width##_t d[8] = {};                                                                                 \
        fill(in, a, b, c, trial);                                                                                  \
        step;                                                                                                      \
        asm volatile(form " " operands ";"                                                                         \
                     : EIGHT(OUT##width, d)                                                                        \
                     : EIGHT(IN##width, in), EIGHT(IN##width, (in + 8)), EIGHT(IN##width, (in + 16)));             \
        for (auto word : d) digest = digest * 1000003 + word;                                                      \
    }                                                                                                              \
    show(form, digest)
#define MMA(form, a, b, c, D, A, B, C) MULTIPLY(32, "mma.sync.aligned." form, a, b, c, D "," A "," B "," C)
#define WMMA(form, a, c, D, A, B, C) MULTIPLY(32, "wmma.mma.sync.aligned." form, a, a, c, D "," A "," B "," C)
#define IMMA(form, D, A, B, C) MMA(form, integer, integer, integer, D, A, B, C)
#define DMMA(form, D, A, B, C) MULTIPLY(64, form ".f64.f64.f64.f64", f64, f64, f64, D "," A "," B "," C)

__global__ void multiply() {
    uint64_t in[24], digest;
    MMA("m16n8k8.row.col.f16.f16.f16.f16", f16, f16, f16, D2, A2, B1, C2);
    MMA("m16n8k16.row.col.f16.f16.f16.f16", f16, f16, f16, D2, A4, B2, C2);
    MMA("m16n8k16.row.col.f32.f16.f16.f32", f16, f16, f32, D4, A4, B2, C4);
    MMA("m16n8k16.row.col.f32.bf16.bf16.f32", bf16, bf16, f32, D4, A4, B2, C4);
    MMA("m16n8k4.row.col.f32.tf32.tf32.f32", tf32, tf32, f32, D4, A2, B1, C4);
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32", tf32, tf32, f32, D4, A4, B2, C4);
    MMA("m16n8k16.row.col.f16.e5m2.e4m3.f16", e5m2, e4m3, f16, D2, A2, B1, C2);
    MMA("m16n8k32.row.col.f32.e4m3.e5m2.f32", e4m3, e5m2, f32, D4, A4, B2, C4);
    MMA("m8n8k4.row.col.f16.f16.f16.f16", f16, f16, f16, D4, A2, B2, C4);
    MMA("m8n8k4.col.row.f32.f16.f16.f32", f16, f16, f32, D8, A2, B2, C8);
    IMMA("m8n8k16.row.col.s32.s8.u8.s32", D2, A1, B1, C2);
    IMMA("m16n8k32.row.col.satfinite.s32.u8.s8.s32", D4, A4, B2, C4);
    IMMA("m16n8k64.row.col.satfinite.s32.s4.u4.s32", D4, A4, B2, C4);
    IMMA("m8n8k128.row.col.s32.b1.b1.s32.and.popc", D2, A1, B1, C2);
    IMMA("m16n8k256.row.col.s32.b1.b1.s32.xor.popc", D4, A4, B2, C4);
    DMMA("mma.sync.aligned.m16n8k16.row.col", D4, A8, B4, C4);
    DMMA("mma.sync.aligned.m16n8k4.row.col.rm", D4, A2, B1, C4);
    DMMA("wmma.mma.sync.aligned.row.col.m8n8k4.rz", D2, A1, B1, C2);
    WMMA("row.col.m16n16k16.f32.f32", f16, f32, D8, A8, B8, C8);
    WMMA("col.row.m32n8k16.f16.f32", f16, f32, D4, A8, B8, C8);
    WMMA("row.row.m8n32k16.f32.f16", f16, f16, D8, A8, B8, C4);
    WMMA("col.col.m8n32k16.f32.bf16.bf16.f32", bf16, f32, D8, A2, B8, C8);
    WMMA("row.col.m16n16k8.f32.tf32.tf32.f32", tf32, f32, D8, A4, B4, C8);
    WMMA("row.col.m32n8k16.s32.s8.s8.s32.satfinite", integer, integer, D8, A4, B1, C8);
    WMMA("row.col.m8n8k32.s32.u4.u4.s32", integer, integer, D2, A1, B1, C2);
}

// The metadata picks two of each four elements, or pairs of them, in rising order.
__device__ __noinline__ uint32_t metadata(bool in_pairs, int trial) {
    uint32_t fields = 0;
    for (int i = 0; i < 8; i++) {
        unsigned noise = mix(trial << 16 | threadIdx.x << 8 | i | 64) >> 40;
        fields = fields << 4 | (in_pairs ? 0xe4 >> noise % 2 * 4 : 0xedc984 >> noise % 6 * 4) & 15;
    }
    return fields;
}

#define SPARSE_MMA(form, a, c, D, A, B, C, selector)                                                               \
    MULTIPLY_AFTER(in[7] = metadata(a.exponent_bits && a.bits == 32, trial), 32,                                   \
                   "mma.sp::ordered_metadata.sync.aligned." form, a, a, c, D "," A "," B "," C ",%15," #selector)

__global__ void multiply_sparse() {
    uint64_t in[24], digest;
    SPARSE_MMA("m16n8k16.row.col.f16.f16.f16.f16", f16, f16, D2, A2, B2, C2, 3);
    SPARSE_MMA("m16n8k32.row.col.f32.bf16.bf16.f32", bf16, f32, D4, A4, B4, C4, 1);
    SPARSE_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", tf32, f32, D4, A2, B2, C4, 2);
    SPARSE_MMA("m16n8k16.row.col.f32.tf32.tf32.f32", tf32, f32, D4, A4, B4, C4, 0);
    SPARSE_MMA("m16n8k32.row.col.s32.s8.u8.s32", integer, integer, D4, A2, B2, C4, 1);
    SPARSE_MMA("m16n8k64.row.col.satfinite.s32.u8.s8.s32", integer, integer, D4, A4, B4, C4, 0);
    SPARSE_MMA("m16n8k64.row.col.s32.s4.u4.s32", integer, integer, D4, A2, B2, C4, 1);
    SPARSE_MMA("m16n8k128.row.col.s32.u4.s4.s32", integer, integer, D4, A4, B4, C4, 0);
    SPARSE_MMA("m16n8k64.row.col.f32.e4m3.e4m3.f32", e4m3, f32, D4, A4, B4, C4, 0);
}

// Shows the registers and the memory after an instruction on both. %8 is the memory's generic address, and %9 the
// shared address of a row for each lane.
#define MOVE(width, form, operands)                                                                                \
    {                                                                                                              \
        uint##width##_t d[8];                                                                                      \
        for (int i = 0; i < 8; i++) d[i] = threadIdx.x * 0x01030507 + i * 0x10203040;                              \
        scramble(memory);                                                                                          \
        asm volatile(form " " operands ";" : EIGHT(OUT##width, d) : "l"(memory), "r"(row) : "memory");             \
        uint64_t digest = digest_of(memory);                                                                       \
        for (auto word : d) digest = digest * 1000003 + word;                                                      \
        show(form, digest);                                                                                        \
    }
#define LOAD(matrix, form, D, stride) MOVE(32, "wmma.load." matrix ".sync.aligned." form, D ", [%8]" stride)
#define STORE(form, D, stride) MOVE(32, "wmma.store.d.sync.aligned." form, "[%8], " D stride)

constexpr int WORDS = 1024;

__device__ __noinline__ void scramble(uint32_t *memory) {
    __syncwarp();
    for (int i = threadIdx.x; i < WORDS; i += 32) memory[i] = mix(i + 1);
    __syncwarp();
}

__device__ __noinline__ uint64_t digest_of(const uint32_t *memory) {
    __syncwarp();
    uint64_t digest = 0;
    for (int i = threadIdx.x; i < WORDS; i += 32) digest = digest * 1000003 + memory[i];
    return digest;
}

__global__ void move() {
    __shared__ __align__(128) uint32_t memory[WORDS];
    unsigned row = __cvta_generic_to_shared(memory) + threadIdx.x * 7 % 32 * 48;
    LOAD("a", "row.m16n16k16.f16", D8, "");
    LOAD("a", "col.m32n8k16.f16", D8, ", 48");
    LOAD("a", "col.m8n32k16.f16", D8, "");
    LOAD("b", "row.m16n16k16.bf16", D4, ", 24");
    LOAD("b", "col.m8n32k16.bf16", D8, "");
    LOAD("b", "row.m8n32k16.s8", D4, "");
    LOAD("a", "row.m32n8k16.u8", D4, ", 32");
    LOAD("a", "col.m16n16k8.tf32", D4, "");
    LOAD("b", "col.m16n16k8.tf32", D4, ", 12");
    LOAD("a", "row.m8n8k32.s4", D1, ", 64");
    LOAD("b", "col.m8n8k128.b1", D1, ", 256");
    LOAD("c", "row.m8n32k16.f16", D4, "");
    LOAD("c", "col.m16n16k16.f32", D8, ", 20");
    STORE("row.m16n16k16.f32", D8, ", 24");
    STORE("col.m32n8k16.f16", D4, "");
    STORE("col.m8n32k16.s32", D8, "");
    STORE("row.m8n8k32.s32", D2, "");
    MOVE(64, "wmma.load.b.sync.aligned.row.m8n8k4.f64", D1 ", [%8], 10");
    MOVE(64, "wmma.store.d.sync.aligned.row.m8n8k4.f64", "[%8], " D2);
    MOVE(32, "ldmatrix.sync.aligned.m8n8.x1.shared.b16", D1 ", [%9]");
    MOVE(32, "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16", D4 ", [%9 + 16]");
    MOVE(32, "stmatrix.sync.aligned.m8n8.x2.trans.shared.b16", "[%9], " D2);
    MOVE(32, "stmatrix.sync.aligned.m8n8.x4.shared.b16", "[%9], " D4);
    MOVE(32, "movmatrix.sync.aligned.m8n8.trans.b16", "%0, %1");
}

int main() {
    multiply<<<1, 32>>>();
    move<<<1, 32>>>();
    multiply_sparse<<<1, 32>>>();
    return cudaDeviceSynchronize();
}
