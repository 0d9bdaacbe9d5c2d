// Every check sees the accesses of the tensor-core instructions.
#include <mma.h>
using namespace nvcuda::wmma;

using A = fragment<matrix_a, 16, 16, 16, half, row_major>;
using B = fragment<matrix_b, 16, 16, 16, half, col_major>;
using C = fragment<accumulator, 16, 16, 16, float>;

__global__ void product(const half *in, float *out, int stride, int first_row, bool clears, int lanes) {
    if (threadIdx.x >= lanes) return;
    A a;
    B b;
    C c;
    load_matrix_sync(a, in + 16 * first_row + threadIdx.x / 32 * 256, 16); //~ out-of-bounds
    load_matrix_sync(b, in, stride); //~ misaligned
    if (clears) fill_fragment(c, 0);
    else load_matrix_sync(c, out + 256, 16, mem_row_major); //~ uninitialized
    mma_sync(c, a, b, c); //~ barrier-divergence
    store_matrix_sync(out, c, 16, mem_row_major); //~ data-race
}

int main() {
    half *in;
    float *out;
    cudaMalloc(&in, 512 * sizeof *in);
    cudaMalloc(&out, 512 * sizeof *out);
    cudaMemset(in, 0, 512 * sizeof *in);
    product<<<1, 32>>>(in, out, 16, 24, true, 32);
    product<<<1, 32>>>(in, out, 17, 0, true, 32);
    product<<<1, 32>>>(in, out, 16, 0, false, 32);
    product<<<1, 32>>>(in, out, 16, 0, true, 16);
    cudaMemset(in, 0x3c, 256 * sizeof *in);
    product<<<1, 64>>>(in, out, 16, 0, true, 64);
    cudaFree(in);
    cudaFree(out);
}
