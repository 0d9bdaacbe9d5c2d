// Texture fetches and surface accesses at seeded coordinates. Each line of output is a digest of one set-up's results.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

enum Fetch { LINE, PLANE, VOLUME, LINES, PLANES, CUBE, CUBES, LEVEL, GRADIENT, GATHER, OFFSET, INDEX, INDICES, QUERY };
enum Access { READ_CLAMPED, READ_ZERO, READ_WIDE, WRITE_ZERO, WRITE_LAYERED };
constexpr int THREADS = 512;

__host__ __device__ uint32_t mix(uint32_t x) {
    x = (x ^ x >> 16) * 0x7feb352d;
    x = (x ^ x >> 15) * 0x846ca68b;
    return x ^ x >> 16;
}

// From -scale / 2 to 3 * scale / 2. Every other thread lies on a coarse grid, to meet edges and ties.
__device__ float coordinate(int axis, float scale) {
    int noise = mix(threadIdx.x * 4 + axis + 1) >> 12 & (threadIdx.x % 2 ? ~0 : ~0x7fff);
    return (noise - (1 << 18)) * (scale / (1 << 19));
}

__device__ float heading(int axis) {
    return threadIdx.x % 2 ? coordinate(axis, 1) - 0.5f : int(mix(threadIdx.x * 4 + axis) % 5) - 2;
}

__global__ void fetch(float4 *results, cudaTextureObject_t t, Fetch how, float scale) {
    float x = coordinate(0, scale), y = coordinate(1, scale), z = coordinate(2, scale);
    int i = threadIdx.x % 11 - 2, j = threadIdx.x % 7 - 1;
    float4 &r = results[threadIdx.x];
    switch (how) {
    case LINE: r = tex1D<float4>(t, x); break;
    case PLANE: r = tex2D<float4>(t, x, y); break;
    case VOLUME: r = tex3D<float4>(t, x, y, z); break;
    case LINES: r = tex1DLayered<float4>(t, x, j); break;
    case PLANES: r = tex2DLayered<float4>(t, x, y, j); break;
    case CUBE: r = texCubemap<float4>(t, heading(0), heading(1), heading(2)); break;
    case CUBES: r = texCubemapLayered<float4>(t, heading(0), heading(1), heading(2), threadIdx.x % 3); break;
    case LEVEL: r = tex2DLod<float4>(t, x, y, 4 * z); break;
    case GRADIENT: r = tex2DGrad<float4>(t, x, y, {1.0f / (1 << (j + 1)), 0}, {0, 1.0f / (1 << (i + 2))}); break;
    case GATHER: r = tex2Dgather<float4>(t, x, y, 1); break;
    case INDEX: r = tex1Dfetch<float4>(t, i); break;
#define RESULT "=f"(r.x), "=f"(r.y), "=f"(r.z), "=f"(r.w)
    case OFFSET: asm("tex.2d.v4.f32.f32 {%0,%1,%2,%3}, [%4, {%5,%6}], {%7,%8};" : RESULT : "l"(t), "f"(x), "f"(y), "r"(-i), "r"(j)); break;
    case INDICES: asm("tex.2d.v4.f32.s32 {%0,%1,%2,%3}, [%4, {%5,%6}];" : RESULT : "l"(t), "r"(i), "r"(j)); break;
    case QUERY:
        asm("txq.width.b32 %0, [%4]; txq.height.b32 %1, [%4]; txq.depth.b32 %2, [%4]; txq.level.width.b32 %3, [%4], %5;"
            : RESULT : "l"(t), "r"(j));
    }
}

__global__ void touch(uint4 *results, cudaSurfaceObject_t s, Access how) {
    int x = threadIdx.x % 16 - 2, y = threadIdx.x / 16 % 8 - 1, z = threadIdx.x / 128 - 1;
    uint4 &r = results[threadIdx.x] = {};
    switch (how) {
    case READ_CLAMPED: r.x = surf3Dread<unsigned short>(s, 2 * x, y, z, cudaBoundaryModeClamp); break;
    case READ_ZERO: r.x = surf3Dread<unsigned char>(s, 3 * x, y, z, cudaBoundaryModeZero); break;
    case READ_WIDE: r = surf2Dread<uint4>(s, 16 * x, y, cudaBoundaryModeClamp); break;
    case WRITE_ZERO: surf3Dwrite(make_uchar4(x, y, z, 7), s, 4 * x, y, z, cudaBoundaryModeZero); break;
    case WRITE_LAYERED: surf2DLayeredwrite(make_int2(x, y), s, 8 * x, y, z, cudaBoundaryModeZero); break;
    }
}

const auto FLOAT = cudaChannelFormatKindFloat, SIGNED = cudaChannelFormatKindSigned, UNSIGNED = cudaChannelFormatKindUnsigned;
const cudaChannelFormatDesc FLOATS = {32, 32, 32, 32, FLOAT};
void *results;

// Floats have either sign and are within a factor of 16 of each other.
std::vector<uint32_t> texels(cudaChannelFormatDesc format, size_t count) {
    std::vector<uint32_t> words(4 * count);
    for (size_t i = 0; i < words.size(); i++) {
        words[i] = mix(i + count);
        if (format.f == FLOAT) words[i] = format.x == 32 ? (words[i] & 0x81ffffff) | 0x3e000000 : (words[i] & 0x8fff8fff) | 0x30003000;
    }
    return words;
}

// Fills an array, or reads it back.
std::vector<uint32_t> copy(cudaArray_t array, cudaMemcpyKind kind) {
    cudaChannelFormatDesc f;
    cudaExtent e;
    cudaArrayGetInfo(&f, &e, nullptr, array);
    e = {e.width, std::max<size_t>(e.height, 1), std::max<size_t>(e.depth, 1)};
    auto words = texels(f, e.width * e.height * e.depth);
    cudaPitchedPtr host = {words.data(), e.width * (f.x + f.y + f.z + f.w) / 8, e.width, e.height};
    cudaMemcpy3DParms up = {nullptr, {}, host, array, {}, {}, e, kind}, down = {array, {}, {}, nullptr, {}, host, e, kind};
    cudaMemcpy3D(kind == cudaMemcpyHostToDevice ? &up : &down);
    return words;
}

cudaResourceDesc array(cudaChannelFormatDesc format, cudaExtent extent, unsigned flags = 0) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags);
    copy(resource.res.array.array, cudaMemcpyHostToDevice);
    return resource;
}

uint32_t digest(std::vector<uint32_t> words = {}) {
    words.resize(words.size() + 4 * THREADS);
    cudaMemcpy(&words[words.size() - 4 * THREADS], results, 16 * THREADS, cudaMemcpyDeviceToHost);
    uint32_t sum = 0;
    for (uint32_t word : words) sum = mix(sum + word + 1);
    return sum;
}

uint32_t sample(cudaResourceDesc resource, cudaTextureDesc sampler, Fetch how) {
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
    fetch<<<1, THREADS>>>((float4 *)results, texture, how, sampler.normalizedCoords ? 1 : 8);
    uint32_t sum = digest();
    cudaDestroyTextureObject(texture);
    return sum;
}

// One digest for each filter and address mode, each over both kinds of coordinate.
void sweep(const char *name, cudaResourceDesc resource, Fetch how, cudaTextureDesc sampler = {}, int filters = 2) {
    const float border[] = {0.3f, -0.7f, 5.5f, 1.0f};
    std::copy(border, border + 4, sampler.borderColor);
    printf("%-16s", name);
    for (int setting = 0; setting < 4 * filters; setting++) {
        sampler.filterMode = cudaTextureFilterMode(setting / 4);
        for (int axis = 0; axis < 3; axis++) sampler.addressMode[axis] = cudaTextureAddressMode((setting + axis) % 4);
        uint32_t sum = 0;
        for (int normalized : {0, 1}) sampler.normalizedCoords = normalized, sum += sample(resource, sampler, how);
        printf(" %08x", sum);
    }
    puts("");
    if (resource.resType == cudaResourceTypeArray) cudaFreeArray(resource.res.array.array);
}

void geometries() {
    cudaTextureDesc seamless = {};
    seamless.seamlessCubemap = 1;
    sweep("1d", array(FLOATS, {7, 0, 0}), LINE);
    sweep("long 1d", array(FLOATS, {10007, 0, 0}), LINE);
    sweep("2d", array(FLOATS, {7, 5, 0}), PLANE);
    sweep("3d", array(FLOATS, {7, 5, 3}), VOLUME);
    sweep("1d layers", array(FLOATS, {7, 0, 3}, cudaArrayLayered), LINES);
    sweep("2d layers", array(FLOATS, {7, 5, 3}, cudaArrayLayered), PLANES);
    sweep("cube", array(FLOATS, {5, 5, 6}, cudaArrayCubemap), CUBE);
    sweep("seamless cubes", array(FLOATS, {5, 5, 12}, cudaArrayCubemap | cudaArrayLayered), CUBES, seamless);
    sweep("gather", array(FLOATS, {7, 5, 0}, cudaArrayTextureGather), GATHER);
    sweep("offset", array(FLOATS, {7, 5, 0}), OFFSET);
    sweep("indices", array(FLOATS, {7, 5, 0}), INDICES, {}, 1);
    sweep("query", array(FLOATS, {7, 5, 3}), QUERY, {}, 1);
}

void formats() {
    cudaTextureDesc normalized = {{}, {}, cudaReadModeNormalizedFloat}, srgb = {{}, {}, cudaReadModeNormalizedFloat, 1};
    sweep("float", array({32, 0, 0, 0, FLOAT}, {7, 5, 0}), PLANE);
    sweep("half2", array({16, 16, 0, 0, FLOAT}, {7, 5, 0}), PLANE);
    sweep("unorm8", array({8, 8, 8, 8, UNSIGNED}, {7, 5, 0}), PLANE, normalized);
    sweep("snorm8", array({8, 8, 8, 8, SIGNED}, {7, 5, 0}), PLANE, normalized);
    sweep("unorm16", array({16, 0, 0, 0, UNSIGNED}, {7, 5, 0}), PLANE, normalized);
    sweep("snorm16", array({16, 16, 16, 16, SIGNED}, {7, 5, 0}), PLANE, normalized);
    sweep("srgb", array({8, 8, 8, 8, UNSIGNED}, {31, 29, 0}), GATHER, srgb, 1);
    sweep("char4", array({8, 8, 8, 8, SIGNED}, {7, 5, 0}), PLANE, {}, 1);
    sweep("uint2", array({32, 32, 0, 0, UNSIGNED}, {7, 5, 0}), PLANE, {}, 1);
}

void mipmaps() {
    cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
    cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &FLOATS, {32, 16, 0}, 6);
    for (int index = 0; index < 6; index++) {
        cudaArray_t level;
        cudaGetMipmappedArrayLevel(&level, resource.res.mipmap.mipmap, index);
        copy(level, cudaMemcpyHostToDevice);
    }
    cudaTextureDesc sampler = {};
    sampler.maxMipmapLevelClamp = 9;
    sweep("nearest level", resource, LEVEL, sampler);
    sweep("gradient", resource, GRADIENT, sampler);
    sweep("level sizes", resource, QUERY, sampler, 1);
    sampler.mipmapFilterMode = cudaFilterModeLinear;
    sampler.mipmapLevelBias = -0.3f, sampler.minMipmapLevelClamp = 0.4f, sampler.maxMipmapLevelClamp = 3.6f;
    sweep("between levels", resource, LEVEL, sampler);
    cudaFreeMipmappedArray(resource.res.mipmap.mipmap);
}

void plain_memory() {
    void *memory;
    cudaMalloc(&memory, 800);
    cudaMemcpy(memory, texels(FLOATS, 50).data(), 800, cudaMemcpyHostToDevice);
    cudaResourceDesc linear = {cudaResourceTypeLinear}, pitched = {cudaResourceTypePitch2D};
    linear.res.linear = {memory, FLOATS, 112};
    pitched.res.pitch2D = {memory, FLOATS, 7, 5, 160};
    sweep("linear", linear, INDEX);
    sweep("pitched", pitched, PLANE);
    cudaFree(memory);
}

void surface(const char *name, Access how, cudaExtent extent, unsigned flags = 0) {
    cudaResourceDesc resource = array({32, 0, 0, 0, UNSIGNED}, extent, flags | cudaArraySurfaceLoadStore);
    cudaSurfaceObject_t object;
    cudaCreateSurfaceObject(&object, &resource);
    touch<<<1, THREADS>>>((uint4 *)results, object, how);
    printf("%-16s %08x\n", name, digest(copy(resource.res.array.array, cudaMemcpyDeviceToHost)));
    cudaDestroySurfaceObject(object);
    cudaFreeArray(resource.res.array.array);
}

int main() {
    cudaMalloc(&results, 16 * THREADS);
    geometries();
    formats();
    mipmaps();
    plain_memory();
    surface("read clamped", READ_CLAMPED, {5, 5, 2});
    surface("read zero", READ_ZERO, {7, 5, 2});
    surface("read wide", READ_WIDE, {23, 5, 0});
    surface("write zero", WRITE_ZERO, {7, 5, 2});
    surface("write layered", WRITE_LAYERED, {7, 5, 2}, cudaArrayLayered);
    cudaFree(results);
    return cudaGetLastError();
}
