// The instructions that the tests of bulk copies and of wgmma share.
#include <cuda.h>

#include <cstdint>
#include <cstdio>

#define INSTRUCTION(...) asm volatile(__VA_ARGS__ : "memory")
#define INLINE __device__ __forceinline__

INLINE unsigned in_shared(const void *pointer) { return __cvta_generic_to_shared(pointer); }
INLINE void proxy_fence() { INSTRUCTION("fence.proxy.async;" ::); }
INLINE void cluster_sync() { INSTRUCTION("barrier.cluster.arrive; barrier.cluster.wait;" ::); }
INLINE void commit_copies() { INSTRUCTION("cp.async.bulk.commit_group;" ::); }
INLINE void await_copies() { INSTRUCTION("cp.async.bulk.wait_group 0;" ::); }
INLINE void await_sources() { INSTRUCTION("cp.async.bulk.wait_group.read 0;" ::); }

struct Barrier {
    uint64_t state;

    INLINE void set_up(unsigned count) { INSTRUCTION("mbarrier.init.shared.b64 [%0], %1;" ::"r"(in_shared(this)), "r"(count)); }
    INLINE void expect(unsigned bytes) {
        INSTRUCTION("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(in_shared(this)), "r"(bytes));
    }
    // It gives up in the end, so that no mistake can hang a GPU.
    INLINE void wait(unsigned phase) {
        for (unsigned is_over = 0, tries = 0; !is_over && tries < 1000000; tries++)
            INSTRUCTION("{.reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
                        : "=r"(is_over) : "r"(in_shared(this)), "r"(phase & 1));
    }
};

INLINE void load(void *to, const void *from, unsigned bytes, Barrier &barrier) {
    INSTRUCTION("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                ::"r"(in_shared(to)), "l"(from), "r"(bytes), "r"(in_shared(&barrier)));
}

INLINE void store(void *to, const void *from, unsigned bytes) {
    INSTRUCTION("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(in_shared(from)), "r"(bytes));
}

INLINE void load_tile(void *to, const CUtensorMap &map, int x, int y, Barrier &barrier) {
    INSTRUCTION("cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                ::"r"(in_shared(to)), "l"(&map), "r"(x), "r"(y), "r"(in_shared(&barrier)));
}

inline CUtensorMap matrix_map(void *data, CUtensorMapDataType type, uint64_t columns, uint64_t rows, uint64_t pitch,
                              unsigned box_columns, unsigned box_rows, int swizzle) {
    CUtensorMap map{};
    cuuint64_t sides[] = {columns, rows};
    cuuint32_t box[] = {box_columns, box_rows}, steps[] = {1, 1};
    cuTensorMapEncodeTiled(&map, type, 2, data, sides, &pitch, box, steps, {}, CUtensorMapSwizzle(swizzle), {}, {});
    return map;
}

__host__ __device__ inline unsigned noise(unsigned x) {
    x = (x ^ x >> 16) * 0x9e3779b1 + 1;
    x = (x ^ x >> 15) * 0x85ebca6b;
    return x ^ x >> 13;
}

inline void print_digest(const char *name, const void *data, size_t bytes) {
    static unsigned char host[1 << 20];
    cudaError_t status = cudaMemcpy(host, data, bytes, cudaMemcpyDeviceToHost);
    unsigned digest = 0;
    for (size_t i = 0; i < bytes; i++) digest = (digest ^ host[i]) * 16777619 + 1;
    printf("%s: status %d, %08x\n", name, status, digest);
}
