// Breadth-first search of a random graph of 512K vertices, a launch for each
// level, with a queue that atomics fill. The multiplier scales the vertices.
#include "../bench.h"
#include <utility>

__global__ void expand(int *levels, int *next, int *next_size, const int *frontier, int size, const int *starts,
                       const int *targets, int level) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= size) return;
    int vertex = frontier[i];
    for (int edge = starts[vertex]; edge < starts[vertex + 1]; edge++) {
        int target = targets[edge];
        if (atomicCAS(&levels[target], -1, level) == -1) next[atomicAdd(next_size, 1)] = target;
    }
}

__attribute__((noinline)) void search_serial(int *levels, int *queue, const int *starts, const int *targets) {
    queue[0] = 0;
    for (int head = 0, tail = 1; head < tail; head++) {
        int vertex = queue[head];
        for (int edge = starts[vertex]; edge < starts[vertex + 1]; edge++) {
            int target = targets[edge];
            if (levels[target] != -1) continue;
            levels[target] = levels[vertex] + 1;
            queue[tail++] = target;
        }
    }
}

int main(int argc, char **argv) {
    const int n = (512 << 10) * work_scale(argc, argv);
    std::vector<int> starts{0}, targets, unvisited(n, -1), queue(n), expected;
    unvisited[0] = 0;
    uint32_t rng = 1;
    for (int vertex = 0; vertex < n; vertex++) {
        for (int left = 1 + next_random(rng) % 12; left > 0; left--) targets.push_back(next_random(rng) % n);
        starts.push_back(targets.size());
    }

    int *d_starts = to_device(starts), *d_targets = to_device(targets), *d_levels = to_device(unvisited);
    int *d_frontier = to_device(queue), *d_next = device_alloc<int>(n), *d_size = device_alloc<int>(1);
    double kernel_s = time_kernels([&] {
        for (int level = 1, size = 1; size > 0; level++) {
            CHECK(cudaMemset(d_size, 0, sizeof(int)));
            expand<<<(size + 255) / 256, 256>>>(d_levels, d_next, d_size, d_frontier, size, d_starts, d_targets, level);
            size = to_host(d_size, 1)[0];
            std::swap(d_frontier, d_next);
        }
    });
    std::vector<int> levels = to_host(d_levels, n);
    for (int *buffer : {d_starts, d_targets, d_levels, d_frontier, d_next, d_size}) CHECK(cudaFree(buffer));

    double serial_s = time_serial([&] { expected = unvisited; },
                                  [&] { search_serial(expected.data(), queue.data(), starts.data(), targets.data()); });
    return report("bfs", kernel_s, serial_s, differences(levels, expected));
}
