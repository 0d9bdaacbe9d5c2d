// A GPU answers most of these with zeros or stale texels, and no error.
__global__ void copy(float *out, cudaTextureObject_t texture) {
    out[threadIdx.x] = 2 * tex2D<float>(texture, threadIdx.x, 1); //~ uninitialized|use-after-free
}

__global__ void as_volume(float *out, cudaTextureObject_t texture) {
    out[threadIdx.x] = tex3D<float>(texture, threadIdx.x, 0, 0); //~ api-error
}

__global__ void paint(cudaSurfaceObject_t surface, int step) {
    surf2Dwrite(1.0f, surface, threadIdx.x * step, 0); //~ out-of-bounds|misaligned
}

int main() {
    float *out;
    cudaMalloc(&out, 8 * sizeof *out);
    auto format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaMallocArray(&resource.res.array.array, &format, 8, 2, cudaArraySurfaceLoadStore);
    cudaTextureDesc sampler = {};
    cudaTextureObject_t texture;
    cudaSurfaceObject_t surface;
    cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
    cudaCreateSurfaceObject(&surface, &resource);

    paint<<<1, 9>>>(surface, sizeof(float));
    paint<<<1, 8>>>(surface, 1);
    copy<<<1, 8>>>(out, texture);
    as_volume<<<1, 8>>>(out, texture);
    cudaDeviceSynchronize();
    cudaDestroyTextureObject(texture);
    copy<<<1, 8>>>(out, texture);
    cudaDestroySurfaceObject(surface);
    cudaFreeArray(resource.res.array.array);
    cudaFree(out);
}
