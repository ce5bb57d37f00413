// A header that nvcc compiles, with what host compilers do not know.
#pragma once

#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>
#include <stdint.h>

#include <cstddef>
#include <type_traits>

#define TILE 32
constexpr float kScale = 0.5f;
enum Edge { EDGE_CLAMP, EDGE_WRAP };

struct Small {
    half h;
    __nv_bfloat16 b;
    float4 v;
    dim3 d;
    char3 c;
    half2 pair;
};

struct __align__(32) Aligned {
    char tag;
    double2 wide;
    unsigned low : 3, high : 7;
};

struct Params {
    const float *x;
    int n;
    Edge edge;
    half scale;

    __host__ __device__ Params(const float *x = nullptr, int n = 0)
        : x(x), n(n), edge(EDGE_WRAP), scale(1.0f) {}
    __host__ __device__ int blocks() const { return (n + TILE - 1) / TILE; }
    __device__ float mine() const { return x[blockIdx.x * TILE + threadIdx.x]; }
    __device__ unsigned lane() const {
        unsigned id;
        asm volatile("mov.u32 %0, %%laneid;" : "=r"(id));
        __syncthreads();
        return id;
    }
    void launch(float *y) const;
};

struct Inverse {
    float inverse;
    std::conditional_t<true, int32_t, std::size_t> n = 7;
    __host__ __device__ Inverse(float root) : inverse(rsqrtf(root)) {}
};

struct Swapped {
    int a, b;
    __device__ Swapped(int b, int a) : a(a), b(b) {}
};

__device__ inline auto now() { return clock(); }

template <class T, int N>
struct Fragment {
    static constexpr int kBytes = sizeof(T) * N;
    bool is_full;
    alignas(kBytes) T items[N];
    __device__ void clear() {
#pragma unroll
        for (int i = 0; i < N; ++i) items[i] = T(__shfl_sync(~0u, 0, 0));
    }
};

__constant__ float weights[4];
__device__ __forceinline__ float twice(float x) { return __fmul_rn(x, 2); }

extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

__global__ void __launch_bounds__(TILE) apply(Params params, float *__restrict__ y) {
    __shared__ float tile[TILE];
    tile[threadIdx.x] = params.mine();
    cooperative_groups::this_thread_block().sync();
    atomicAdd(y, twice(tile[params.lane()]) * weights[0]);
}

namespace ops {
__global__ void mixed(half h, __nv_bfloat16 b, float4 v, dim3 grid, Edge edge, bool on, half *out) {}
static __global__ void hidden(unsigned char byte, long long wide, void *any) {}
template <class T, int N>
__global__ void fill(T *out, T value, Fragment<T, N> fragment) {
    out[threadIdx.x] = value;
}
__global__ void copy(float4 *_to, const half2 *to) {}
__global__ void copy(double *to) {}
}  // namespace ops

#ifndef __CUDACC_RTC__
inline void Params::launch(float *y) const { apply<<<[&] { return blocks(); }(), TILE>>>(*this, y); }
#endif
