// Arrays, textures and surfaces made through the driver API.
//@ flags: -lcuda
#include <cstdio>
#include <cuda.h>

__global__ void brighten(cudaSurfaceObject_t surface) {
    surf2Dwrite<unsigned char>(surf2Dread<unsigned char>(surface, threadIdx.x, 1) + 100, surface, threadIdx.x, 1);
}

__global__ void show(cudaTextureObject_t floats, cudaTextureObject_t integers, cudaTextureObject_t linear) {
    printf("%.4f %d %.1f\n", tex2D<float>(floats, 0.3f, 0.5f), tex2D<unsigned char>(integers, 2, 1), tex1Dfetch<float>(linear, 2));
}

int main() {
    cudaFree(nullptr);
    unsigned char pixels[2][4] = {{10, 20, 30, 40}, {50, 60, 70, 80}};
    CUarray array;
    CUDA_ARRAY3D_DESCRIPTOR shape = {4, 2, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_SURFACE_LDST};
    cuArray3DCreate(&array, &shape);
    CUDA_MEMCPY2D up = {0, 0, CU_MEMORYTYPE_HOST, pixels, 0, 0, 4, 0, 0, CU_MEMORYTYPE_ARRAY, 0, 0, array, 0, 4, 2};
    cuMemcpy2D(&up);

    const float numbers[] = {1.5f, 2.5f, 3.5f};
    CUDA_RESOURCE_DESC image = {CU_RESOURCE_TYPE_ARRAY}, plain = {CU_RESOURCE_TYPE_LINEAR}, recalled;
    image.res.array.hArray = array;
    plain.res.linear = {0, CU_AD_FORMAT_FLOAT, 1, sizeof numbers};
    cuMemAlloc(&plain.res.linear.devPtr, sizeof numbers);
    cuMemcpyHtoD(plain.res.linear.devPtr, numbers, sizeof numbers);

    CUDA_TEXTURE_DESC smooth = {{}, CU_TR_FILTER_MODE_LINEAR, CU_TRSF_NORMALIZED_COORDINATES}, settings = {};
    CUDA_TEXTURE_DESC raw = {{}, CU_TR_FILTER_MODE_POINT, CU_TRSF_READ_AS_INTEGER};
    CUtexObject floats, integers, linear;
    CUsurfObject surface;
    cuTexObjectCreate(&floats, &image, &smooth, nullptr);
    cuTexObjectCreate(&integers, &image, &raw, nullptr);
    cuTexObjectCreate(&linear, &plain, &settings, nullptr);
    cuSurfObjectCreate(&surface, &image);
    brighten<<<1, 4>>>(surface);
    show<<<1, 1>>>(floats, integers, linear);
    cuCtxSynchronize();

    CUDA_MEMCPY2D down = {1, 1, CU_MEMORYTYPE_ARRAY, 0, 0, array, 0, 0, 0, CU_MEMORYTYPE_HOST, pixels, 0, 0, 4, 2, 1};
    cuMemcpy2D(&down);
    CUDA_ARRAY_DESCRIPTOR flat;
    cuArrayGetDescriptor(&flat, array);
    cuTexObjectGetResourceDesc(&recalled, linear);
    cuTexObjectGetTextureDesc(&settings, integers);
    printf("%d %d, %zu by %zu, %zu bytes, flags %u\n", pixels[0][0], pixels[0][1], flat.Width, flat.Height,
           recalled.res.linear.sizeInBytes, settings.flags);

    for (CUtexObject texture : {floats, integers, linear}) cuTexObjectDestroy(texture);
    cuSurfObjectDestroy(surface);
    cuArrayDestroy(array);
    return cuMemFree(plain.res.linear.devPtr);
}
