// Bulk copies of every direction, and tiles of tensors. Each line of output is a digest of one result.
//@ flags: -lcuda
#include <cuda/barrier>
#include <cuda/pipeline>

#include "asynchronous.h"

constexpr int WORDS = 16384, THREADS = 64, TILE = 4096;

__global__ void randomise(unsigned *in, unsigned *out) {
    const unsigned edges[] = {0x1000, 0x80003000, 0x7f800001, 0xffffffff, 0x7f7ff000, 0x3f801000, 0x3f803000, 0x7ff000};
    for (int i = threadIdx.x; i < WORDS; i += blockDim.x) in[i] = i % 5 ? noise(i) : edges[i / 5 % 8], out[i] = i % 3 ? noise(~i) : edges[i / 3 % 8];
}

__global__ void through_library(const unsigned *in, unsigned *out) {
    __shared__ alignas(16) unsigned tile[256];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0) init(&barrier, THREADS);
    __syncthreads();
    for (int step = 0; step < 3; step++) {
        cuda::memcpy_async(tile + 4 * threadIdx.x, in + step * 256 + 4 * threadIdx.x, cuda::aligned_size_t<16>(16), barrier);
        barrier.arrive_and_wait();
        out[step * THREADS + threadIdx.x] = tile[255 - threadIdx.x * 3];
        __syncthreads();
    }
}

struct Block {
    static constexpr auto thread_scope = cuda::thread_scope_block;
    __device__ void sync() const { __syncthreads(); }
    __device__ unsigned size() const { return THREADS; }
    __device__ unsigned thread_rank() const { return threadIdx.x; }
};

// The last thread to leave destroys the barriers.
__global__ void library_pipeline(const unsigned *in) {
    __shared__ unsigned tile[32];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
    auto pipe = cuda::make_pipeline(Block{}, &state, 32);
    if (threadIdx.x < 32) {
        pipe.producer_acquire();
        cuda::memcpy_async(tile + threadIdx.x, in + threadIdx.x, cuda::aligned_size_t<4>(4), pipe);
        pipe.producer_commit();
    } else {
        pipe.consumer_wait();
        if (tile[63 - threadIdx.x] != in[63 - threadIdx.x]) __trap();
        pipe.consumer_release();
    }
}

__global__ void pipeline(const unsigned *in, unsigned *out) {
    __shared__ alignas(16) unsigned stages[2][THREADS];
    __shared__ Barrier full[2];
    if (threadIdx.x < 2) full[threadIdx.x].set_up(1);
    for (int step = 0; step < 6; step++) {
        unsigned *stage = stages[step % 2], at = (blockIdx.x * 6 + step) * THREADS;
        if (threadIdx.x == 0) INSTRUCTION("cp.async.bulk.wait_group.read 1; cp.async.bulk.prefetch.L2.global [%0], 16;" ::"l"(in));
        proxy_fence();
        __syncthreads();
        if (threadIdx.x == 0) full[step % 2].expect(sizeof *stages), load(stage, in + at, sizeof *stages, full[step % 2]);
        full[step % 2].wait(step / 2);
        stage[threadIdx.x] += step;
        proxy_fence();
        __syncthreads();
        if (threadIdx.x == 0) store(out + at, stage, sizeof *stages), commit_copies();
    }
    if (threadIdx.x == 0) await_copies();
    __syncthreads();
    out[blockIdx.x * 6 * THREADS + threadIdx.x] *= 3;
}

#define REDUCE(form)                                                                                   \
    INSTRUCTION("cp.reduce.async.bulk.global.shared::cta.bulk_group." form " [%0], [%1], 1024;" ::"l"( \
        out += 256), "r"(in_shared(terms)))

__global__ void reductions(const unsigned *in, unsigned *out) {
    __shared__ alignas(16) unsigned terms[256];
    for (int i = 0; i < 256; i++) terms[i] = in[i];
    proxy_fence();
    REDUCE("add.u32"); REDUCE("add.u64"); REDUCE("min.s32"); REDUCE("max.u64"); REDUCE("inc.u32"); REDUCE("dec.u32");
    REDUCE("and.b32"); REDUCE("or.b64"); REDUCE("xor.b32"); REDUCE("add.f32"); REDUCE("add.f64");
    REDUCE("add.noftz.f16"); REDUCE("add.noftz.bf16"); REDUCE("min.f16"); REDUCE("max.bf16");
    commit_copies(), await_copies();
}

__global__ void __cluster_dims__(4, 1, 1) among_blocks(const unsigned *in, unsigned *out) {
    __shared__ alignas(16) unsigned own[THREADS], passed[THREADS], sums[THREADS], common[4][THREADS];
    __shared__ Barrier full;
    unsigned rank = __clusterRelativeBlockRank();
    auto in_next = [=](void *pointer) { return in_shared(__cluster_map_shared_rank(pointer, (rank + 1) % 4)); };
    own[threadIdx.x] = sums[threadIdx.x] = blockIdx.x * threadIdx.x;
    if (threadIdx.x == 0) full.set_up(1), full.expect(6 * sizeof own);
    proxy_fence();
    cluster_sync();
    if (threadIdx.x == 0) {
        INSTRUCTION("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 256, [%2], 15;"
                    ::"r"(in_shared(common[rank])), "l"(in + blockIdx.x * THREADS), "r"(in_shared(&full)));
        INSTRUCTION("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];"
                    ::"r"(in_next(passed)), "r"(in_shared(own)), "r"(in_next(&full)));
        INSTRUCTION("cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.u32 [%0], [%1], 256, [%2];"
                    ::"r"(in_next(sums)), "r"(in_shared(own)), "r"(in_next(&full)));
    }
    full.wait(0);
    out[blockIdx.x * THREADS + threadIdx.x] = common[threadIdx.x % 4][threadIdx.x] + passed[threadIdx.x] * sums[threadIdx.x];
    cluster_sync();
}

struct Tile {
    const char *name;
    CUtensorMapDataType type;
    unsigned bytes;
    int corner[5];
    cuuint32_t box[5];
    int swizzle, fill, shift;
    cuuint32_t steps[5] = {1, 1, 1, 1, 1};
};

enum Use { LOAD, STORE, ADD };

__global__ void move_tile(const __grid_constant__ CUtensorMap map, Tile tile, Use use, unsigned *out) {
    __shared__ alignas(1024) unsigned words[TILE / 4];
    __shared__ Barrier full;
    for (int i = threadIdx.x; i < TILE / 4; i += THREADS) words[i] = noise(i) & 0x3fff3fff;
    if (threadIdx.x == 0) full.set_up(1);
    proxy_fence();
    __syncthreads();
#define OPERANDS ::"r"(in_shared(words) + tile.shift), "l"(&map), "r"(tile.corner[0]), "r"(tile.corner[1]), \
                   "r"(tile.corner[2]), "r"(tile.corner[3]), "r"(tile.corner[4]), "r"(in_shared(&full))
    if (threadIdx.x == 0 && use == LOAD) {
        full.expect(tile.bytes);
        INSTRUCTION("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5, %6}], [%7];" OPERANDS);
    } else if (threadIdx.x == 0) {
        if (use == STORE) INSTRUCTION("cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%1, {%2, %3, %4, %5, %6}], [%0];" OPERANDS);
        else INSTRUCTION("cp.reduce.async.bulk.tensor.5d.global.shared::cta.add.bulk_group [%1, {%2, %3, %4, %5, %6}], [%0];" OPERANDS);
        commit_copies(), await_sources();
    }
    if (use != LOAD) return;
    full.wait(0);
    for (int i = threadIdx.x; i < TILE / 4; i += THREADS) out[i] = words[i];
}

#define TYPE(name) CU_TENSOR_MAP_DATA_TYPE_##name

const Tile TILES[] = {
    {"inside", TYPE(UINT32), 768, {4, 1, 0, 1, 0}, {8, 3, 2, 2, 2}},
    {"over the far edges", TYPE(UINT8), 1536, {16, 8, 2, 1, 1}, {32, 6, 2, 2, 2}},
    {"over the near edges", TYPE(INT64), 384, {-2, -1, 0, 0, 0}, {6, 4, 2, 1, 1}},
    {"outside", TYPE(UINT16), 64, {0, 50, 0, 0, 0}, {8, 4, 1, 1, 1}},
    {"swizzled by 32", TYPE(FLOAT16), 640, {8, 0, 1, 0, 0}, {16, 10, 2, 1, 1}, 1},
    {"swizzled by 64", TYPE(BFLOAT16), 1280, {0, 0, 1, 0, 0}, {32, 10, 2, 1, 1}, 2},
    {"swizzled by 128", TYPE(FLOAT32), 2560, {0, 0, 1, 0, 0}, {32, 10, 2, 1, 1}, 3},
    {"swizzled from a later line", TYPE(UINT32), 1280, {0, 0, 1, 0, 0}, {32, 10, 1, 1, 1}, 3, 0, 384},
    {"narrower than its swizzle", TYPE(UINT32), 480, {0, 0, 1, 0, 0}, {12, 10, 1, 1, 1}, 3},
    {"every other row", TYPE(INT32), 256, {0, 1, 0, 0, 0}, {8, 7, 3, 1, 1}, 0, 0, 0, {1, 2, 2, 1, 1}},
    {"every other column", TYPE(UINT32), 192, {4, 1, 0, 0, 0}, {16, 3, 1, 1, 1}, 0, 0, 0, {2, 1, 1, 1, 1}},
    {"NaN as f16", TYPE(FLOAT16), 128, {32, 10, 0, 0, 0}, {16, 4, 1, 1, 1}, 0, 1},
    {"NaN as f32", TYPE(FLOAT32), 256, {32, 10, 0, 0, 0}, {16, 4, 1, 1, 1}, 0, 1},
    {"NaN as f64", TYPE(FLOAT64), 256, {32, 10, 0, 0, 0}, {8, 4, 1, 1, 1}, 0, 1},
    {"f32.ftz", TYPE(FLOAT32_FTZ), 1280, {0, 0, 0, 0, 0}, {32, 10, 1, 1, 1}},
    {"tf32", TYPE(TFLOAT32), 1280, {8, 0, 0, 0, 0}, {32, 10, 1, 1, 1}, 0, 1},
    {"tf32.ftz", TYPE(TFLOAT32_FTZ), 1280, {0, 0, 0, 0, 0}, {32, 10, 1, 1, 1}},
};

int main() {
    unsigned *in, *out;
    cudaMalloc(&in, WORDS * 4), cudaMalloc(&out, WORDS * 4);
#define RUN(name, ...) randomise<<<1, 1024>>>(in, out), __VA_ARGS__, print_digest(name, out, WORDS * 4)
    RUN("memcpy_async", through_library<<<1, THREADS>>>(in, out));
    library_pipeline<<<1, THREADS>>>(in);
    RUN("pipeline", pipeline<<<3, THREADS>>>(in, out));
    RUN("reductions", reductions<<<1, 1>>>(in, out));
    RUN("among blocks", among_blocks<<<8, THREADS>>>(in, out));
    for (const Tile &tile : TILES) {
        for (Use use : {LOAD, STORE, ADD}) {
            bool can_add = tile.type != TYPE(UINT8) && tile.type != TYPE(UINT16);
            if ((use != LOAD && tile.corner[0] < 0) || (use == ADD && !can_add)) continue;
            CUtensorMap map;
            const cuuint64_t sides[] = {35, 12, 3, 2, 2}, strides[] = {304, 4000, 12800, 25600};
            cuTensorMapEncodeTiled(&map, tile.type, 5, in, sides, strides, tile.box, tile.steps, {},
                                   CUtensorMapSwizzle(tile.swizzle), {}, CUtensorMapFloatOOBfill(tile.fill));
            cuTensorMapReplaceAddress(&map, use == LOAD ? in : out);
            printf("%s ", use == LOAD ? "load" : use == STORE ? "store" : "add");
            RUN(tile.name, move_tile<<<1, THREADS>>>(map, tile, use, out));
        }
    }
    cudaFree(in), cudaFree(out);
}
