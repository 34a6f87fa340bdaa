/* Kernels with every kind of access that their GPU has. They are only disassembled. */
__device__ __noinline__ unsigned called(volatile unsigned *anywhere)
{
    *anywhere = 1;
    return *anywhere + atomicAdd((unsigned *)anywhere + 1, 2);
}

extern "C" __global__ void visible(unsigned *data, unsigned which)
{
    __shared__ __align__(16) unsigned common[256];
    unsigned own[16], place = __cvta_generic_to_shared(common + 4 * threadIdx.x), row;
    for (unsigned &word : own)
        word = *data++;
    common[threadIdx.x] = own[which];
    atomicAdd(data + which, atomicAdd(common + which, 3));
    atomicAdd((float *)data, atomicCAS(data + 1, 0, atomicCAS(common, 1, which)));
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(row) : "r"(place));
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(place), "l"(data));
#endif
#if __CUDA_ARCH__ >= 900
    asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};" : : "r"(place), "r"(row));
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 32;" : : "l"(data), "r"(which));
#endif
    data[threadIdx.x] = called(which ? common : data) + row + common[row];
}

extern "C" __global__ void invisible(unsigned *data, cudaTextureObject_t texture, cudaSurfaceObject_t surface)
{
    surf1Dwrite(tex1Dfetch<unsigned>(texture, threadIdx.x), surface, 4 * threadIdx.x);
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%0, {%1}], [%1];"
                 "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%1];"
                 "cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%0, {%1}], [%1];"
                 :
                 : "l"(data), "r"(blockIdx.x));
#endif
}

extern "C" __global__ void __maxnreg__(32) spilling(volatile unsigned *data)
{
    unsigned values[40];
    for (unsigned &value : values)
        value = *data++;
    for (unsigned value : values)
        *data++ = value;
}
