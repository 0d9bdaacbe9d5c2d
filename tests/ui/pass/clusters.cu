// Clusters whose blocks use each other's shared memory, and order it in each way that PTX has.
#include <cooperative_groups.h>
#include <cstdint>
#include <cstdio>
#include <cuda/ptx>

namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;

constexpr int WORDS = 4096, THREADS = 64;

__device__ unsigned &result(unsigned *out) {
    return out[(blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z)) * THREADS + threadIdx.x];
}

__global__ void indices(unsigned *out) {
    __shared__ int mark;
    auto cluster = cg::this_cluster();
    int *last = cluster.map_shared_rank(&mark, cluster.num_blocks() - 1);
    dim3 at = __clusterIdx(), inside = cluster.block_index();
    unsigned facts[] = {cluster.block_rank(), cluster.num_blocks(), at.x, at.y, at.z, inside.x, inside.y, inside.z,
                        __clusterGridDimInClusters().y, __clusterDimIsSpecified(), cluster.query_shared_rank(last),
                        cluster.query_shared_rank(&mark), last == &mark, __isShared(last), __isClusterShared(last),
                        __isGlobal(last), __isCtaShared(last), __isClusterShared(out)};
    if (threadIdx.x < sizeof facts / sizeof *facts) result(out) = facts[threadIdx.x];
}

__global__ void histogram(unsigned *out) {
    extern __shared__ unsigned bins[];
    auto cluster = cg::this_cluster();
    bins[threadIdx.x] = 0;
    cluster.sync();
    for (unsigned i = 0; i < 20; i++) {
        unsigned bin = (threadIdx.x * threadIdx.x + i * i * blockIdx.x) % (cluster.num_blocks() * THREADS);
        atomicAdd(cluster.map_shared_rank(bins, bin / THREADS) + bin % THREADS, 1);
    }
    cluster.sync();
    result(out) = bins[threadIdx.x];
}

__global__ void ring(unsigned *out) {
    __shared__ unsigned cells[2][THREADS];
    __shared__ unsigned *published;
    auto cluster = cg::this_cluster();
    unsigned next = (cluster.block_rank() + 1) % cluster.num_blocks();
    cells[0][threadIdx.x] = blockIdx.x * 100 + blockIdx.y * 7 + threadIdx.x;
    if (threadIdx.x == 0) published = cells[0];
    cluster.sync();
    // A pointer to a block's own memory means the same to the others.
    unsigned *theirs = *cluster.map_shared_rank(&published, next);
    for (int step = 0; step < 6; step++) {
        cells[~step & 1][threadIdx.x] = 3 * theirs[step % 2 * THREADS + (threadIdx.x + 1) % THREADS] + step;
        auto token = cluster.barrier_arrive();
        result(out) += step;
        cluster.barrier_wait(std::move(token));
    }
    result(out) += cells[0][threadIdx.x];
}

// Threads that have left are not waited for, and global memory is ordered too.
__global__ void early_exits(unsigned *out) {
    auto cluster = cg::this_cluster();
    result(out) = blockIdx.x + threadIdx.x;
    if (cluster.block_rank() == 1 || threadIdx.x >= 32) return;
    cluster.sync();
    unsigned other = out[(blockIdx.x ^ 2) * THREADS + 31 - threadIdx.x];
    cluster.sync();
    result(out) = other * 5;
}

__device__ unsigned tickets[8], flags[8];

__global__ void scopes(unsigned *out) {
    auto cluster = cg::this_cluster();
    unsigned *ticket = &tickets[__clusterIdx().x], *flag = &flags[__clusterIdx().x], seen = 0;
    result(out) = blockIdx.x * threadIdx.x;
    __syncthreads();
    if (threadIdx.x != 0) return;
    __threadfence_cluster();
    asm volatile("atom.relaxed.cluster.add.u32 %0, [%1], 1;" : "=r"(seen) : "l"(ticket) : "memory");
    if (cluster.block_rank() == 0) {
        while (seen < cluster.num_blocks()) asm volatile("ld.acquire.cluster.u32 %0, [%1];" : "=r"(seen) : "l"(ticket) : "memory");
        result(out) = out[(blockIdx.x + 1) * THREADS + 9];
        asm volatile("st.release.cluster.u32 [%0], 1;" ::"l"(flag) : "memory");
    } else {
        do asm volatile("ld.relaxed.cluster.u32 %0, [%1];" : "=r"(seen) : "l"(flag) : "memory"); while (!seen);
        __threadfence_cluster();
        result(out) = out[(blockIdx.x - cluster.block_rank()) * THREADS] + 1;
    }
}

// No barrier at the end: each block waits at its own mbarrier for all that is sent to it.
__global__ void mailboxes(unsigned *out) {
    __shared__ uint64_t full, counted;
    __shared__ alignas(16) unsigned inbox[THREADS][4], plain[THREADS], total;
    auto cluster = cg::this_cluster();
    unsigned next = (cluster.block_rank() + 1) % cluster.num_blocks();
    if (threadIdx.x == 0) total = 0;
    cluster.sync();
    if (threadIdx.x == 0) {
        ptx::mbarrier_init(&full, THREADS);
        ptx::mbarrier_init(&counted, 1);
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster, ptx::space_shared, &counted, THREADS * 20);
        ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
    }
    __cluster_barrier_arrive_relaxed();
    __cluster_barrier_wait();
    cluster.map_shared_rank(plain, next)[threadIdx.x] = blockIdx.x + 3 * threadIdx.x;
    ptx::mbarrier_arrive(ptx::sem_release, ptx::scope_cluster, ptx::space_cluster, cluster.map_shared_rank(&full, next));
    unsigned letter[4] = {blockIdx.x, threadIdx.x, 7, next};
    ptx::st_async(cluster.map_shared_rank(inbox[threadIdx.x], next), letter, cluster.map_shared_rank(&counted, next));
    ptx::red_async(ptx::op_add, cluster.map_shared_rank(&total, next), threadIdx.x, cluster.map_shared_rank(&counted, next));
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &full, 0)) {}
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &counted, 0)) {}
    unsigned *got = inbox[THREADS - 1 - threadIdx.x];
    result(out) = plain[threadIdx.x ^ 33] + got[0] * got[1] + got[2] * got[3] + total;
}

__global__ void __cluster_dims__(2, 1, 1) narrow_addresses(unsigned *out) {
    __shared__ unsigned words[THREADS];
    unsigned own = __cvta_generic_to_shared(&words[threadIdx.x]), other, rank, old;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(other) : "r"(own), "r"(__clusterRelativeBlockRank() ^ 1));
    asm("getctarank.shared::cluster.u32 %0, %1;" : "=r"(rank) : "r"(other));
    cg::this_cluster().sync();
    asm volatile("st.shared::cluster.u32 [%0], %1;" ::"r"(other), "r"(blockIdx.x + threadIdx.x) : "memory");
    asm volatile("atom.shared::cluster.max.u32 %0, [%1], 40;" : "=r"(old) : "r"(other) : "memory");
    cg::this_cluster().sync();
    asm volatile("ld.shared::cluster.u32 %0, [%1];" : "=r"(own) : "r"(own) : "memory");
    result(out) = own * 1000 + old * 2 + rank;
}

void run(const char *name, void (*kernel)(unsigned *), dim3 grid, dim3 cluster) {
    static unsigned host[WORDS], *out;
    cudaMalloc(&out, sizeof host);
    cudaMemset(out, 0, sizeof host);
    cudaLaunchAttribute shape{cudaLaunchAttributeClusterDimension};
    shape.val.clusterDim = {cluster.x, cluster.y, cluster.z};
    cudaLaunchConfig_t config{grid, THREADS, THREADS * sizeof(unsigned), 0, &shape, cluster.x != 0};
    cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    cudaLaunchKernelEx(&config, kernel, out);
    cudaError_t status = cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    unsigned digest = 0;
    for (unsigned word : host) digest = (digest ^ word) * 16777619 + 1;
    printf("%s in %u x %u x %u: status %d, %08x\n", name, cluster.x, cluster.y, cluster.z, status, digest);
    cudaFree(out);
}

#define RUN(kernel, ...) run(#kernel, kernel, __VA_ARGS__)

int main() {
    RUN(indices, {4, 4, 2}, {2, 2, 2});
    RUN(indices, {3, 6}, {1, 3});
    RUN(indices, 2, 1);
    RUN(indices, 2, 0);
    RUN(histogram, 12, 4);
    RUN(histogram, 32, 16);
    RUN(histogram, 2, 0);
    RUN(ring, {6, 4}, {3, 2});
    RUN(early_exits, 8, 4);
    RUN(scopes, 12, 3);
    RUN(mailboxes, 8, 4);
    RUN(narrow_addresses, 6, 0);
}
