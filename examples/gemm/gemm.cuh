// A CUTLASS kernel for D = alpha * A @ B + beta * C, on row-major float32 matrices.
#pragma once

#include <cutlass/cutlass.h>
#include <cutlass/device_kernel.h>
#include <cutlass/epilogue/thread/linear_combination.h>
#include <cutlass/gemm/kernel/default_gemm.h>
#include <cutlass/gemm/threadblock/threadblock_swizzle.h>

using RowMajor = cutlass::layout::RowMajor;
using Tile = cutlass::gemm::GemmShape<128, 128, 8>;

using Gemm = cutlass::gemm::kernel::DefaultGemm<
    float, RowMajor, 1, float, RowMajor, 1, float, RowMajor, float,
    cutlass::arch::OpClassSimt, cutlass::arch::Sm70,
    Tile, cutlass::gemm::GemmShape<32, 64, 8>, cutlass::gemm::GemmShape<1, 1, 1>,
    cutlass::epilogue::thread::LinearCombination<float, 1>,
    cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>,
    2, false, cutlass::arch::OpMultiplyAdd>::GemmKernel;

struct Launch {
    static constexpr int tile_m = Tile::kM, tile_n = Tile::kN;
    static constexpr int threads = Gemm::kThreadCount;
    static constexpr int shared_bytes = sizeof(Gemm::SharedStorage);
};
