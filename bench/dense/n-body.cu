// The pull of 2,048 bodies on each of 8,192 points, with the bodies staged in
// shared memory. The multiplier scales the points.
#include "../bench.h"

constexpr int BODIES = 2048, BLOCK = 128;

__host__ __device__ inline void attract(float4 &pull, float4 point, float4 body) {
    float x = body.x - point.x, y = body.y - point.y, z = body.z - point.z;
    float inverse = 1 / sqrtf(x * x + y * y + z * z + 0.01f), strength = body.w * inverse * inverse * inverse;
    pull.x += x * strength, pull.y += y * strength, pull.z += z * strength;
}

__global__ void gravity(float4 *pulls, const float4 *points) {
    __shared__ float4 bodies[BLOCK];
    const int i = blockIdx.x * BLOCK + threadIdx.x;
    float4 point = points[i], pull = {};
    for (int first = 0; first < BODIES; first += BLOCK) {
        bodies[threadIdx.x] = points[first + threadIdx.x];
        __syncthreads();
        for (float4 body : bodies) attract(pull, point, body);
        __syncthreads();
    }
    pulls[i] = pull;
}

__attribute__((noinline)) void gravity_serial(float4 *pulls, const float4 *points, int n) {
    for (int i = 0; i < n; i++) {
        float4 pull = {};
        for (int body = 0; body < BODIES; body++) attract(pull, points[i], points[body]);
        pulls[i] = pull;
    }
}

int main(int argc, char **argv) {
    const int n = 8192 * work_scale(argc, argv);
    std::vector<float> points = random_floats(4 * n, 1), expected(4 * n);

    float *d_points = to_device(points), *d_pulls = device_alloc<float>(4 * n);
    double kernel_s = time_kernels([&] { gravity<<<n / BLOCK, BLOCK>>>((float4 *)d_pulls, (float4 *)d_points); });
    std::vector<float> pulls = to_host(d_pulls, 4 * n);
    for (float *buffer : {d_points, d_pulls}) CHECK(cudaFree(buffer));

    double serial_s = time_serial([&] { gravity_serial((float4 *)expected.data(), (float4 *)points.data(), n); });
    return report("n-body", kernel_s, serial_s, differences(pulls, expected, 0.05f));
}
