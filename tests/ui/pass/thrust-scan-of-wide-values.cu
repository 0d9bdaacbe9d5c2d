// A scan over several blocks, whose values are too wide to share a word with a block's status.
#include <cassert>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/tabulate.h>
#include <thrust/transform.h>

__device__ int improvements;

struct Entry { long long key, index; };
struct Make {
    __device__ Entry operator()(int index) const { return {index == 3000 ? -1 : index % 7, index}; }
};
struct Smaller {
    __device__ Entry operator()(Entry a, Entry b) const {
        if (b.key < a.key) atomicAdd(&improvements, 1), a = b;
        return a;
    }
};

int main() {
    thrust::device_vector<Entry> entries(5000);
    thrust::tabulate(entries.begin(), entries.end(), Make());
    thrust::inclusive_scan(entries.begin(), entries.end(), entries.begin(), Smaller());
    assert(Entry(entries[2999]).index == 0 && Entry(entries[4999]).index == 3000);

    // Its tiles are read in bulk, rounded outwards into those that other blocks write.
    thrust::device_vector<int> sums(5000, 2);
    thrust::transform(sums.begin() + 1, sums.end(), sums.begin() + 1, sums.begin() + 1, cuda::std::plus<int>());
    assert(sums[0] == 2 && sums[4999] == 4);
}
