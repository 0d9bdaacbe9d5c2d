// Calls of every kind, warp operations, atomics and printf.
#include <cstdio>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

struct Shape {
    __device__ virtual int area() const = 0;
    __device__ virtual ~Shape() {}
};
struct Square : Shape {
    int side;
    __device__ Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};
struct Strip : Shape {
    __device__ int area() const override { return 3; }
};

struct Record {
    char tag;
    double weight;
    short codes[3];
    unsigned low : 3, high : 9;
};

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__device__ __noinline__ Record changed(Record record, int index) {
    record.codes[index] += record.tag;
    record.high = 300;
    return record;
}

__device__ int totals[6];
__device__ Record records[64];

__global__ void calls() {
    int t = threadIdx.x;
    Shape *shape = t % 3 ? (Shape *)new Square(t) : new Strip;
    Record record;
    record.tag = 2, record.weight = 0.5, record.codes[t % 3] = t;
    records[t] = changed(record, t % 3);
    int chosen = 0;
    switch (t % 7) {
    case 0: chosen = fibonacci(t % 11); break;
    case 1: chosen = shape->area(); break;
    case 2: chosen = records[t].codes[t % 3]; break;
    case 3: chosen = records[t].high; break;
    case 5: chosen = -t; break;
    }
    delete shape;
    atomicAdd(&totals[0], chosen);
}

__global__ void warps() {
    int t = threadIdx.x;
    unsigned odd = __ballot_sync(0xffffffff, t % 2), peers = __match_any_sync(0xffffffff, t / 3);
    int sum = __popc(peers) + __reduce_max_sync(0xffffffff, t) + __shfl_up_sync(0xffffffff, t, 3, 8);
    if (t % 2) sum += __shfl_sync(odd, t, 5) + __all_sync(odd, t > 0) + __reduce_add_sync(odd, 1u);
    atomicAdd(&totals[1], sum + __syncthreads_count(t % 5 == 0) + __syncthreads_or(t == 63) + __syncthreads_and(t));
    atomicMax(&totals[2], t * 37 % 61);
    atomicInc((unsigned *)&totals[3], 9);
}

// The last tile is only partly filled.
__global__ void library(int valid) {
    using Sort = cub::BlockRadixSort<int, 64, 2>;
    using Scan = cub::BlockScan<int, 64>;
    using Reduce = cub::BlockReduce<int, 64>;
    __shared__ union {
        Sort::TempStorage sort;
        Scan::TempStorage scan;
        Reduce::TempStorage reduce;
    } room;
    int t = threadIdx.x, keys[2] = {t * 29 % 128, (t + 64) * 29 % 128}, before, item;
    Sort(room.sort).Sort(keys);
    __syncthreads();
    Scan(room.scan).ExclusiveSum(keys[1], before);
    __syncthreads();
    if (t < valid) item = before;
    int sum = Reduce(room.reduce).Sum(item, valid);
    if (t == 0) totals[4] = sum;
}

__global__ void prints() {
    printf("plain %%\n");
    printf("%5d|%-6s|%c|%08.3f|%lld|%#x|%.2s|%*d|%e\n", -42, "left", 'x', 3.14159f, 1LL << 40, 255, "cut", 4, 7, 1e-9);
    printf("%d %d %hd %lu\n", 1, 2, (short)-3, sizeof(Record));
}

int main() {
    calls<<<1, 64>>>();
    warps<<<1, 64>>>();
    library<<<1, 64>>>(45);
    prints<<<1, 1>>>();
    int host[6];
    cudaMemcpyFromSymbol(host, totals, sizeof host);
    printf("%d %d %d %d %d\n", host[0], host[1], host[2], host[3], host[4]);
}
