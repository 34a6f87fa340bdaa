/* Every form of memory instruction that nvcc emits. These kernels are only disassembled, never run. */
#include <cuda.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
#define PTX(...) asm volatile(__VA_ARGS__)

KERNEL plain(char *from, char *to, int n)
{
    int t = threadIdx.x;
    to[t] = from[t];
    ((short *)to)[t + 100] = ((short *)from)[t + 7];
    ((int *)to)[t + 1000] = ((signed char *)from)[t - 9] + ((volatile int *)from)[t] + __ldg((int *)from + n);
    ((double *)to)[t + 500] = ((double *)from)[t];
    if (t < n)
        ((float4 *)to)[t + 900] = ((float4 *)from)[t + 1];
    PTX("prefetch.global.L2 [%0];" : : "l"(from + t));
}

KERNEL atomics(int *i, unsigned long long *l, float *f, double *d, __half2 *h)
{
    int t = threadIdx.x;
    atomicAdd(i + t, t);
    i[99] = atomicAdd(i + t + 1, t) + atomicCAS(i + t + 2, t, 3);
    l[7] = atomicCAS(l + t, t, 3) + atomicExch(l + t + 1, t);
    atomicMax((long long *)l + t + 3, t);
    atomicAdd(f + t, 1.0f);
    atomicAdd(d + t, 1.0);
    d[99] = atomicAdd(f + t + 1, 1.0f) + atomicAdd(d + t + 1, 1.0);
    atomicAdd(h + t, h[99]);
#if __CUDA_ARCH__ >= 900
    ((float4 *)f)[98] = atomicAdd((float4 *)f + t, ((float4 *)f)[99]);
    atomicAdd((float2 *)f + t, ((float2 *)f)[77]);
    ((__int128 *)l)[9] = atomicExch((__int128 *)l + t, ((__int128 *)l)[7]);
#endif
}

KERNEL generic(int **pointers, int n)
{
    int *p = pointers[n] + threadIdx.x, value;
    PTX("ld.b32 %0, [%1 + 8];" : "=r"(value) : "l"(p));
    PTX("st.b32 [%0 + -8], %1;" : : "l"(p), "r"(value));
    PTX("atom.cas.b32 %0, [%1 + 16], %0, 5;" : "+r"(value) : "l"(p));
    PTX("atom.add.f32 %0, [%1 + 16], %0;" : "+r"(value) : "l"(p));
    pointers[0][0] = value;
}

KERNEL shared(int *p, int n)
{
    extern __shared__ int s[];
    int t = threadIdx.x, x, y, z, w;
    ((char *)s)[t + 999] = t;
    ((int4 *)s)[t + 99] = ((int4 *)p)[t];
    __syncthreads();
    p[t] = s[t * n] + s[n] + ((short *)s)[t] + atomicAdd(s + t, t) + atomicCAS(s + t + 1, t, n);
    atomicAdd(s + t + 7, 1);
    atomicExch((unsigned long long *)s + t + 8, n);
    unsigned a = __cvta_generic_to_shared(s + t * 4);
    PTX("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(x), "=r"(y), "=r"(z),
        "=r"(w) : "r"(a));
    PTX("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1 + 32];" : "=r"(t) : "r"(a));
    PTX("cp.async.ca.shared.global [%0 + 64], [%1 + 128], 4;" : : "r"(a), "l"(p + t));
    PTX("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(a), "l"(p + t * 4), "r"(n));
    PTX("cp.async.wait_all;");
    p[n] = x + y + z + w;
}

/* Eight loads through one register, of which only the first needs a probe. */
KERNEL unrolled(float *to)
{
    extern __shared__ volatile float table[];
    float sum = 0;
    for (int k = 0; k < 8; k++)
        sum += table[k * 32 + threadIdx.x];
    to[threadIdx.x] = sum;
}

/* Each load's address is the result of the one before. */
KERNEL chased(unsigned *to)
{
    unsigned address = threadIdx.x;
    for (int k = 0; k < 4; k++)
        PTX("ld.volatile.shared.u32 %0, [%0];" : "+r"(address));
    to[threadIdx.x] = address;
}

KERNEL local(int *p, int n)
{
    int table[64];
#pragma unroll 1
    for (int i = 0; i < n; i++)
        table[p[i] & 63] = i;
    p[0] = table[n & 63];
}

__device__ int counter;
__constant__ int factors[8];

KERNEL variables()
{
    counter += factors[threadIdx.x];
}

KERNEL textured(cudaTextureObject_t texture, cudaSurfaceObject_t surface, float *p)
{
    surf2Dwrite(tex2D<float>(texture, p[1], p[2]), surface, threadIdx.x * 4, 1);
}

#if __CUDA_ARCH__ >= 900
KERNEL copies(const __grid_constant__ CUtensorMap map, char *p, int x, int y)
{
    extern __shared__ char buffer[];
    unsigned s = __cvta_generic_to_shared(buffer), barrier = s + 8192;
    PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" : : "r"(
            s),
        "l"(&map), "r"(x), "r"(y), "r"(barrier));
    PTX("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%1, {%2}], [%0];" : : "r"(s), "l"(&map), "r"(x));
    PTX("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%1, {%2, %3}], [%0];" : : "r"(s), "l"(&map),
        "r"(x), "r"(y));
    PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" : : "r"(s), "l"(p),
        "r"(x), "r"(barrier));
    PTX("cp.async.bulk.global.shared::cta.bulk_group [%1], [%0], %2;" : : "r"(s), "l"(p), "r"(x));
    PTX("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %1};" : : "r"(s + threadIdx.x * 16), "r"(x));
}
#endif

KERNEL sparse(float *to, const int *from)
{
    int a = from[threadIdx.x], b = from[threadIdx.x + 32], metadata = from[threadIdx.x + 64];
    float c[4] = {};
    PTX("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %4, %4, %4}, "
        "{%5, %5, %5, %5}, {%0, %1, %2, %3}, %6, 0;" : "+f"(c[0]),
        "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a), "r"(b), "r"(metadata));
    to[threadIdx.x] = c[0] + c[3];
}

KERNEL leaves_early(double *data, unsigned count)
{
    if (threadIdx.x < count)
        data[threadIdx.x] = sqrt(data[threadIdx.x]);
}
