// What nvcc has in place before a header's first line, as its pass for the host sees that.
#pragma once

#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ (CUDART_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDART_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0
#define __CUDA_ARCH_LIST__ 750
#define __NV_NO_HOST_COMPILER_CHECK 1

#ifdef __CUDA__  // clang, which reads the header. Libraries are not to take it for the CUDA compiler.
#undef __CUDA__
#include <cuda_runtime.h>

// To clang these are other functions than the host's.
extern "C" {
__device__ void __assert_fail(const char *, const char *, unsigned, const char *);
__device__ clock_t clock();
__device__ void *malloc(size_t);
__device__ void free(void *);
__device__ int printf(const char *, ...);
__device__ void *memcpy(void *, const void *, size_t);
__device__ void *memset(void *, int, size_t);
}

#else  // g++, which compiles the shim. It parses device code, and emits only what a thunk calls.
#include <math.h>
#include <stdlib.h>

#include <cmath>
#include <cstdlib>
#include <new>
#include <utility>

#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <crt/host_defines.h>
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#undef __annotate__
#define __annotate__(attribute)

// CUDA declares the standard functions again, in a way that only nvcc allows.
namespace cubind_std { using namespace std; }
#define std cubind_std
#define copysign cubind_copysign  // which it would also bring in from the real namespace
#include <cuda_runtime.h>
#undef copysign
#undef std

// Each launch becomes a call of the kernel, which may never return, and then one of cubind_launch.
#undef __global__
#define __global__ __attribute__((noinline, error("it launches a kernel")))
__global__ void cubind_launch();
#endif
