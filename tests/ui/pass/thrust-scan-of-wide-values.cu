// A scan over several blocks, whose values are too wide to share a word with a block's status.
#include <cassert>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/tabulate.h>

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
}
