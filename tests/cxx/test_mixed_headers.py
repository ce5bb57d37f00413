"""C++ headers that have `extern "C"` functions, and those that only one compiler takes."""

import os

import numpy as np
import pytest

from ..support import compile_library, generate, python, report, run, write

HEADER = """
#include <cstddef>
#define LIMIT (1 << 4)
struct Handle;
namespace it { struct Box { int side = 2; int area() const { return side * side; } }; }
extern "C" {
enum Status { OK, BAD };
struct Pair { int a; double b; };
Status it_sum(const float *items, size_t count, float *total);
Pair it_swap(Pair pair, bool negate);
int it_side(const it::Box *box);
}
int overloaded(int);
"""
SOURCE = """
typedef struct { int a; double b; } Pair;
int it_sum(const float *items, unsigned long count, float *total) {
    for (*total = 0; count--;) *total += items[count];
    return *total < 0;
}
Pair it_swap(Pair pair, _Bool negate) { return (Pair){pair.b, negate ? -pair.a : pair.a}; }
int it_side(const int *box) { return *box; }
"""
SPEC = """
format = 1
[cxx]
[names]
prefixes = ["it_"]
[status]
type = "Status"
success = ["OK"]
[functions.it_sum]
items = "host span(count) unit(4)"
total = "out"
"""


@pytest.fixture
def library(tmp_path):
    write(tmp_path / "it.hpp", HEADER)
    return compile_library(SOURCE, tmp_path / "libit.so")


def test_both_layers_with_roles(tmp_path, library):
    spec = write(tmp_path / "it.toml", SPEC)
    it = generate(tmp_path, spec, "--strict", "--library", library).it
    assert it.sum_(np.float32([1, 2])) == 3 and it.LIMIT == 16
    with pytest.raises(it.Error, match="BAD"):
        it.sum_(np.float32([-1]))
    assert it.swap((1, 2), True) == it.raw.it_swap(it.Pair(1, 2), True) == it.Pair(2, -1)
    assert (it.side(it.Box(side=3)), it.Box().area()) == (3, 4)
    assert "`overloaded` | not a library's `extern" in report(it)


def test_the_shim_can_be_built_ahead(tmp_path, library):
    it = generate(tmp_path, tmp_path / "it.hpp", "--library", library, "--build-shim")
    code = f"import {it.__name__} as it; print(it.Box().area(), it.it_side(it.Box()))"
    bare = os.environ | {"CXX": "none", "CUBIND_CACHE_DIR": str(tmp_path / "cache")}
    assert python(code, cwd=tmp_path, env=bare).stdout == "4 2\n"


@pytest.mark.parametrize(
    "text",
    [
        'extern "C" int f(void);',
        "#include <cstddef>\nint f(void);",
        "namespace a { struct B {}; }",
        "__global__ void f(int *x) { x[threadIdx.x] = 0; }",
    ],
)
def test_a_c_header_that_is_cxx_says_what_to_do(tmp_path, text):
    status, printed = run("generate", write(tmp_path / "it.h", text), "-o", tmp_path)
    assert status == 2 and "--cxx" in printed


def test_the_option_reads_any_header_as_cxx(tmp_path, library):
    it = generate(tmp_path, write(tmp_path / "it.h", HEADER), "--cxx", "--library", library)
    assert it.raw.it_swap(it.Pair(1, 2), False).a == 2


def test_a_member_that_only_clang_takes_is_reported(tmp_path):
    header = """template <class T> struct A {
        T x = 1;
        T good() const { return x; }
        T bad() const { return __builtin_elementwise_abs(x); }
    };"""
    it = generate(tmp_path, write(tmp_path / "it.hpp", header), "--type", "A=A<int>")
    assert it.A().good() == 1 and "bad()` | does not compile with g++" in report(it)


def test_a_header_that_only_clang_takes_keeps_its_fields(tmp_path):
    header = "struct A { int *_Nonnull p; char c; int one() const { return 1; } };"
    it = generate(tmp_path, write(tmp_path / "it.hpp", header))
    assert (it.A.SIZEOF, it.A(c=5).c, hasattr(it.A, "one")) == (16, 5, False)
    assert "one()` | g++ cannot compile the header" in report(it)


def test_layouts_that_the_compilers_disagree_on_are_fatal(tmp_path):
    header = "struct A {\n#ifdef __clang__\nlong extra;\n#endif\nint x = 1; };"
    status, printed = run("generate", write(tmp_path / "it.hpp", header), "-o", tmp_path)
    assert status == 2 and "clang and g++ lay out A differently" in printed


def test_macros_with_prototypes_are_for_c(tmp_path, library):
    spec = write(tmp_path / "it.toml", 'format = 1\nmacros = ["int F(int)"]\n[cxx]')
    status, printed = run("generate", spec, "-o", tmp_path)
    assert status == 2 and "`macros` is for C" in printed


def test_a_specialization_in_a_namespace(tmp_path):
    header = """namespace ns { struct Tag {}; constexpr int two = 2;
        template <class T, int N> struct Box;
        template <> struct Box<Tag, two> { int v; };
        template <class T> struct Outer { struct Inner { T t; int get() const { return t.v; } }; };
    }
    struct P { ns::Outer<ns::Box<ns::Tag, 2>>::Inner b;
               int twice() const { return 2 * b.t.v; } };"""
    made = generate(tmp_path, write(tmp_path / "it.hpp", header)).P(b={"t": {"v": 4}})
    assert (made.twice(), made.b.get()) == (8, 4)


def test_fields_of_one_name_in_several_bases(tmp_path):
    header = "struct X { int v; }; struct Y { int v; }; struct XY : X, Y { int v; };"
    it = generate(tmp_path, write(tmp_path / "it.hpp", header))
    assert [getattr(it.XY, "_base_" * n + "v").offset for n in range(3)] == [8, 4, 0]


def test_a_header_above_the_named_one(tmp_path):
    (tmp_path / "sub").mkdir()
    write(tmp_path / "common.hpp", "inline int one() { return 1; }")
    header = '#include "../common.hpp"\nstruct A { int f() const { return one(); } };'
    assert generate(tmp_path, write(tmp_path / "sub/it.hpp", header)).A().f() == 1
