// Conversions that disagree with their arguments in kind, width and number.
#include <cstdio>

__global__ void show(const float *value, int count, size_t bytes) {
    printf("%d\n", *value); //~ printf-format
    printf("%f\n", count); //~ printf-format
    printf("%d of %d\n", count); //~ printf-format
    printf("%d\n", count, count); //~ printf-format
    printf("%u bytes\n", bytes); //~ printf-format
}

int main() {
    float *value;
    cudaMalloc(&value, sizeof(float));
    cudaMemset(value, 0, sizeof(float));
    show<<<1, 1>>>(value, 3, 12);
    cudaFree(value);
}
