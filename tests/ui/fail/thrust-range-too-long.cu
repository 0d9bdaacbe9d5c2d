// The fault lies in a kernel of Thrust's, and is shown at the user's call.
#include <thrust/device_ptr.h>
#include <thrust/fill.h>

int main() {
    int *data;
    cudaMalloc(&data, 100 * sizeof(int));
    thrust::device_ptr<int> first(data);
    thrust::fill(first, first + 101, 7); //~ out-of-bounds
    return cudaFree(data);
}
