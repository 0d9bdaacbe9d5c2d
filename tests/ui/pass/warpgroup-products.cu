// wgmma in each type and layout, and in a product of two matrices with a warp that only loads tiles.
//@ flags: -arch=sm_90a -lcuda
#include "asynchronous.h"

constexpr int WORDS = 4096, RESULTS = 12;

INLINE uint64_t describe(const void *start, uint64_t leading, uint64_t stride, uint64_t swizzle, uint64_t first_line = 0) {
    return (in_shared(start) & 0x3ffff) >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | first_line << 49 | swizzle << 62;
}

struct Layout {
    unsigned start, leading, stride, swizzle, first_line;
};

// The first mask keeps the numbers finite, and the second keeps their sizes near one another.
struct Bits {
    unsigned keep, set;
};

#define D4 "{%0, %1, %2, %3}"
#define D12 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11}"
#define SHARED ", %16, %17, p"
#define HELD ", {%12, %13, %14, %15}, %17, p"
#define MULTIPLY(form, operands)                                                                                       \
    INSTRUCTION("{.reg .pred p; setp.ne.u32 p, %18, 0; wgmma.fence.sync.aligned;"                                      \
                "wgmma.mma_async.sync.aligned." form " " operands ";"                                                  \
                "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;}"                                   \
                : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]), "+r"(d[6]), "+r"(d[7]),      \
                  "+r"(d[8]), "+r"(d[9]), "+r"(d[10]), "+r"(d[11])                                                     \
                : "r"(a[threadIdx.x]), "r"(a[threadIdx.x + 128]), "r"(a[threadIdx.x + 256]), "r"(a[threadIdx.x + 384]), \
                  "l"(of_a), "l"(of_b), "r"(step))

#define FORMS(X)                                                                \
    X(0, "m64n24k16.f32.f16.f16", D12 SHARED ", 1, 1, 0, 0", 0xbfffbfff, 0x20002000) \
    X(1, "m64n24k16.f32.bf16.bf16", D12 SHARED ", -1, 1, 1, 0", 0xbfffbfff, 0x3c003c00) \
    X(2, "m64n48k16.f16.f16.f16", D12 SHARED ", 1, 1, 0, 1", 0xbfffbfff, 0x20002000) \
    X(3, "m64n24k16.f32.f16.f16", D12 HELD ", -1, -1, 1", 0xbfffbfff, 0)        \
    X(4, "m64n24k8.f32.tf32.tf32", D12 SHARED ", 1, -1", 0xbfffffff, 0x3c000000) \
    X(5, "m64n24k32.f32.e4m3.e5m2", D12 SHARED ", 1, 1", 0xbfbfbfbf, 0)         \
    X(6, "m64n24k32.f32.e4m3.e4m3", D12 HELD ", 1, 1", 0xf7f7f7f7, 0)           \
    X(7, "m64n16k32.f16.e5m2.e4m3", D4 SHARED ", 1, 1", 0xbfbfbfbf, 0)          \
    X(8, "m64n24k32.s32.s8.u8", D12 SHARED, ~0u, 0)                             \
    X(9, "m64n8k32.satfinite.s32.u8.u8", D4 HELD, ~0u, 0)                       \
    X(10, "m64n24k256.s32.b1.b1.and.popc", D12 SHARED, ~0u, 0)

template <int form> __global__ void one_form(Layout layout, Bits bits, unsigned *out) {
    __shared__ alignas(1024) unsigned a[WORDS];
    extern __shared__ __align__(1024) unsigned b[];
    for (int i = threadIdx.x; i < WORDS; i += 128) a[i] = noise(i) & bits.keep | bits.set, b[i] = noise(~i) & bits.keep | bits.set;
    proxy_fence();
    __syncthreads();
    unsigned d[RESULTS] = {1, 2, 3};
#pragma unroll 1
    for (int step = 0; step < 2; step++) {
        uint64_t of_a = describe(a + layout.start / 4, layout.leading, layout.stride, layout.swizzle, layout.first_line);
        uint64_t of_b = describe(b + layout.start / 4 + step * 256, layout.leading, layout.stride, layout.swizzle, layout.first_line);
#define RUN_IF_CHOSEN(number, name, operands, ...) if constexpr (form == number) MULTIPLY(name, operands);
        FORMS(RUN_IF_CHOSEN)
    }
    for (int i = 0; i < RESULTS; i++) out[threadIdx.x * RESULTS + i] = d[i];
}

constexpr int STEPS = 5, DEPTH = 64;

__global__ void edit_map(CUtensorMap *to, const __grid_constant__ CUtensorMap from, void *data) {
    __shared__ alignas(128) unsigned map[32];
    map[threadIdx.x] = reinterpret_cast<const unsigned *>(&from)[threadIdx.x];
    __syncwarp();
    if (threadIdx.x == 0)
        INSTRUCTION("tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;"
                    "tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%0], 1, 20;"
                    "tensormap.replace.tile.box_dim.shared::cta.b1024.b32 [%0], 1, 24;"
                    "tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%0], 0, %2;"
                    ::"r"(in_shared(map)), "l"(data), "l"(uint64_t{STEPS * DEPTH * 2 + 32}));
    __syncwarp();
    INSTRUCTION("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
                ::"l"(to), "r"(in_shared(map)));
}

__global__ void product(const __grid_constant__ CUtensorMap left, const CUtensorMap *right, unsigned *out) {
    __shared__ alignas(1024) uint16_t as[2][64 * DEPTH], bs[2][24 * DEPTH];
    __shared__ Barrier full[2], empty[2];
    if (threadIdx.x < 2) full[threadIdx.x].set_up(1), empty[threadIdx.x].set_up(1);
    proxy_fence();
    __syncthreads();
    for (int step = 0; step < STEPS && threadIdx.x == 128; step++) {
        empty[step % 2].wait(step / 2 + 1);
        full[step % 2].expect(sizeof *as + sizeof *bs);
        load_tile(as[step % 2], left, step * DEPTH, blockIdx.x * 64, full[step % 2]);
        load_tile(bs[step % 2], *right, step * DEPTH, 0, full[step % 2]);
    }
    if (threadIdx.x >= 128) return;
    float d[RESULTS] = {};
#define SUMS "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7]), "+f"(d[8]), "+f"(d[9]), "+f"(d[10]), "+f"(d[11])
    for (int step = 0; step < STEPS; step++) {
        full[step % 2].wait(step / 2);
        INSTRUCTION("wgmma.fence.sync.aligned;" : SUMS :);
        for (int k = 0; k < DEPTH; k += 16)
            INSTRUCTION("wgmma.mma_async.sync.aligned.m64n24k16.f32.f16.f16 " D12 ", %12, %13, 1, 1, 1, 0, 0;"
                        : SUMS : "l"(describe(as[step % 2] + k, 16, 1024, 1)), "l"(describe(bs[step % 2] + k, 16, 1024, 1)));
        INSTRUCTION("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" : SUMS :);
        // One thread speaks for its warpgroup.
        if (step > 0 && threadIdx.x == 70) empty[~step & 1].expect(0);
    }
    INSTRUCTION("wgmma.wait_group.sync.aligned 0;" : SUMS :);
    for (int i = 0; i < RESULTS; i++) out[(blockIdx.x * 128 + threadIdx.x) * RESULTS + i] = __float_as_uint(d[i]);
}

int main() {
    static unsigned halves[128 * STEPS * DEPTH / 2];
    unsigned *in, *out;
    CUtensorMap *right;
    cudaMalloc(&in, sizeof halves), cudaMalloc(&out, 2 * 128 * RESULTS * 4), cudaMalloc(&right, sizeof *right);
    const Layout layouts[] = {{48, 272, 1040, 0}, {1024, 512, 256, 3}, {32, 2048, 512, 2}, {64, 4096, 1024, 1}, {384, 4096, 1024, 1, 3}};
    for (Layout layout : layouts) {
#define RUN(number, name, operands, ...)                                           \
    if (number < 4 || layout.start == 48) {                                        \
        one_form<number><<<1, 128, WORDS * 4>>>(layout, {__VA_ARGS__}, out);       \
        printf("from %u ", layout.start), print_digest(name, out, 128 * RESULTS * 4); \
    }
        FORMS(RUN)
    }
    for (unsigned &pair : halves) pair = noise(&pair - halves) & 0xbfffbfff;
    cudaMemcpy(in, halves, sizeof halves, cudaMemcpyHostToDevice);
    CUtensorMap left = matrix_map(in, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, STEPS * DEPTH - 3, 120, STEPS * DEPTH * 2, DEPTH, 64, 3);
    edit_map<<<1, 32>>>(right, left, in + 64);
    product<<<2, 160>>>(left, right, out);
    print_digest("a whole product", out, 2 * 128 * RESULTS * 4);
    cudaFree(in), cudaFree(out), cudaFree(right);
}
