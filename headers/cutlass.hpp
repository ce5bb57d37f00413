// The CUTLASS value types that cubind binds, and two that CUTLASS itself no longer has.
#pragma once

#include <cutlass/platform/platform.h>  // the others rely on it, but do not all include it

#include <cutlass/complex.h>
#include <cutlass/gemm_coord.h>
#include <cutlass/layout/matrix.h>
#include <cutlass/layout/tensor.h>
#include <cutlass/matrix_coord.h>
#include <cutlass/tensor_coord.h>
#include <cutlass/tensor_ref.h>

#include <ostream>
#include <string>

namespace cutlass {

// Two tensor references that travel together.
template <typename First_, typename Second_>
struct ZipTensorRef {
    using First = First_;
    using Second = Second_;

    First first;
    Second second;

    CUTLASS_HOST_DEVICE ZipTensorRef() {}
    CUTLASS_HOST_DEVICE ZipTensorRef(First const &first, Second const &second)
        : first(first), second(second) {}
};

template <typename First, typename Second>
CUTLASS_HOST_DEVICE ZipTensorRef<First, Second> make_ZipTensorRef(First const &first,
                                                                  Second const &second) {
    return {first, second};
}

struct printable_t {
    virtual ~printable_t() = default;
    virtual std::string to_string() const = 0;
    virtual void print(std::ostream &out) const { out << to_string(); }
};

// How a matrix enters a product. The values are those of cublasOperation_t.
struct matrix_transform_t : printable_t {
    enum kind_t {
        Invalid = -1,
        NonTranspose = 0,
        Transpose = 1,
        ConjugateTranpose = 2,  // as CUTLASS spelled it
        ConjugateTranspose = ConjugateTranpose,
    };
    using Kind = kind_t;

    kind_t kind;

    matrix_transform_t(kind_t kind = Invalid) : kind(kind) {}
    CUTLASS_HOST_DEVICE operator kind_t() const { return kind; }

    std::string to_string() const override {
        if (kind == NonTranspose) return "NonTranspose";
        if (kind == Transpose) return "Transpose";
        return kind == ConjugateTranpose ? "ConjugateTranpose" : "Invalid";
    }
};

}  // namespace cutlass

// The operators of cutlass::complex are member templates, which a spec cannot name.
namespace cubind_operators {
template <typename T> T add(T const &a, T const &b) { return a + b; }
template <typename T> T subtract(T const &a, T const &b) { return a - b; }
template <typename T> T multiply(T const &a, T const &b) { return a * b; }
template <typename T> T divide(T const &a, T const &b) { return a / b; }
}  // namespace cubind_operators
