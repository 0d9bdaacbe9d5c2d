// The source of the other files here, which `rebuild.sh` makes.

struct Triple {
    int items[3];
    float weight;
};

__device__ int table[4] = {1, 2, 3, 4};
__device__ int *second = &table[1];

__device__ __forceinline__ int pick(int i) {
    short inlined[5] = {1, 2, 3, 4, 5};
    return inlined[i];
}

__global__ void kernel(int *out, int i) {
    int grid[4][2];
    Triple triple;
    grid[i][0] = *second;
    triple.items[i] = 2;
    out[0] = grid[1][i] + triple.items[1] + pick(i);
}
