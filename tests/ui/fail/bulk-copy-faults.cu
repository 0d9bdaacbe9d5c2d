// Bulk copies have bounds and alignments, and carry undefined bytes along.
//@ flags: -lcuda
#include "../pass/asynchronous.h"

__global__ void copy(const int *in, int *out, int first, unsigned bytes) {
    __shared__ alignas(16) int tile[64];
    __shared__ Barrier full;
    full.set_up(1), full.expect(bytes);
    load(tile, in + first, bytes, full);  //~ out-of-bounds|misaligned
    full.wait(0);
    out[0] = 3 * tile[3];  //~ uninitialized
}

__global__ void copy_tile(const __grid_constant__ CUtensorMap map, int x, int y) {
    __shared__ alignas(128) int tile[4][8];
    __shared__ Barrier full;
    full.set_up(1), full.expect(sizeof tile);
    load_tile(tile, map, x, y, full);  //~ out-of-bounds|misaligned
    full.wait(0);
}

int main() {
    int *in, *out;
    cudaMalloc(&in, 512), cudaMalloc(&out, 4);
    cudaMemset(in, 0, 256);
    copy<<<1, 1>>>(in, out, 0, 272);
    copy<<<1, 1>>>(in, out, 0, 24);
    copy<<<1, 1>>>(in, out, 2, 16);
    copy<<<1, 1>>>(in, out, 64, 16);
    // The map claims more rows than there are.
    CUtensorMap map = matrix_map(in, CU_TENSOR_MAP_DATA_TYPE_INT32, 16, 16, 64, 8, 4, 0);
    copy_tile<<<1, 1>>>(map, 8, 6);
    copy_tile<<<1, 1>>>(map, 1, 0);
    cudaDeviceSynchronize();
}
