"""The C++ front end on a header that has nothing to do with CUTLASS."""

import ctypes
import mmap
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ..support import generate, python, report, run, write

HEADER = """
#include <array>
#include <cassert>
#include <cstring>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include "detail/parts.hpp"
namespace geo {
struct Plain { float x, y; unsigned flag : 3; union { int i; char c; }; };
struct Defaults { int a = 7; Plain plain; };
struct Tail { Tail() : wide(1), tag(2) {} long wide; char tag; };
struct Reuses : Tail, Named { char more = 3; };
template <class T> struct Calc {
    static constexpr double kHalf = 0.5;
    static const unsigned long kHuge = ~0UL;
    enum class Mode : short { fast = -2, exact };
    T value;
    Calc(T value = 1) : value(value) {}
    explicit operator bool() const { return value > 0; }
    operator T() const { return value; }
    const T &current() const { return value; }
    std::string pick(int) const { return "int"; }
    std::string pick(long) const { return "long"; }
    std::string pick(double) const { return "double"; }
    std::string pick(float) const { return "float"; }
    std::string pick(bool) const { return "bool"; }
    std::string pick(Mode) const { return "mode"; }
    std::string pick(const std::string &text) const { return text + "!"; }
    std::string pick(const Plain &) const { return "plain"; }
    T add(T a, T b = 10, T c = 100) const { return value + a + b + c; }
    void swap(Calc &other) { T old = value; value = other.value; other.value = 100 / old; }
    static Calc twice(T n) { return Calc(2 * n); }
    T first(const T *items) const { return *items; }
    void fail(int how) {
        value = -1;
        assert(how != 0);
        if (how == 1) throw std::runtime_error("it broke");
        if (how == 2) std::abort();
        value <<= how;
    }
    void broken() { value.nothing(); }
    void writes(int &out) { out = 1; }
};
inline int area(const Plain &p, int scale = 1) { return int(p.x * p.y) * scale; }
template <class T> struct Vec {
    std::array<T, 2> v;
    void operator*=(T k) { v[0] *= k; v[1] *= k; }
    friend bool operator==(const Vec &a, const Vec &b) { return a.v[0] == b.v[0]; }
};
template <class T> Vec<T> operator+(const Vec<T> &a, const Vec<T> &b) {
    return {{a.v[0] + b.v[0], 0}};
}
template <class T> Vec<T> operator/(const Vec<T> &a, T k) { return a; }
struct Odd {
    int d[2] = {}, n = 0;
    struct { int x; } pos;
    struct Inner {};
    int &operator[](int i) { return d[i]; }
    operator unsigned char() const { return 44; }
    operator long() const { return 300; }
    int elsewhere() const;
    float x_of(const Plain *p) const { return p->x; }
    void fill(char *to, int count) const { std::memset(to, 1, count); }
    void never() const noexcept { throw 1; }
    friend int operator%(const Odd &a, int k) { return k + 1; }
};
inline int operator-(double k, const Odd &) { return int(k); }
struct Owner { int *p; ~Owner() { delete p; } };
}
"""
PARTS = """namespace geo {
struct Named { enum { K = 4 }; char id = 5; int twice_id() const { return 2 * id; } };
}"""
SPEC = """
format = 1
[cxx.types]
Plain = "geo::Plain"
Defaults = "geo::Defaults"
Reuses = "geo::Reuses"
Calc = "geo::Calc<int>"
Vec = "geo::Vec<float>"
Odd = "geo::Odd"
[cxx.functions]
area = ["geo::area"]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("c++ é")
    write(made / "geo.hpp", HEADER)
    write(made / "detail/parts.hpp", PARTS)
    return made


@pytest.fixture(scope="module")
def geo(folder):
    return generate(folder / "out", write(folder / "geo.toml", SPEC)).geo


def test_layout(geo):
    assert (geo.Reuses.SIZEOF, geo.Reuses.id.offset, geo.Reuses.more.offset) == (16, 9, 10)
    made = geo.Reuses()
    assert (made.wide, made.tag, made.id, made.more, made.twice_id()) == (1, 2, 5, 3, 10)
    assert (geo.Defaults().a, geo.Defaults(plain=(1, 2)).a, geo.Plain(flag=7, i=65).c) == (7, 7, 65)


def test_overloads_are_ranked(geo):
    values = 1, 1 << 40, 1.5, np.float32(1), True, geo.Calc.Mode.fast, "é", geo.Plain(), (1, 2)
    wanted = "int long double float bool mode é! plain plain".split()
    assert [geo.Calc().pick(value) for value in values] == wanted
    with pytest.raises(TypeError, match=r"no overload takes \(bytes\)(.|\n)*pick\(double\)"):
        geo.Calc().pick(b"")


def test_members(geo):
    calc = geo.Calc(5)
    assert (calc.add(1), calc.add(1, 2), calc.add(1, c=3, b=2)) == (116, 108, 11)
    assert (int(calc), bool(geo.Calc(-1)), calc.current, geo.Calc.twice(4).value) == (
        5,
        False,
        5,
        8,
    )
    assert (calc.kHalf, calc.kHuge, geo.Calc.Mode.exact) == (0.5, 2**64 - 1, -1)
    assert (geo.area((2, 3)), geo.area(geo.Plain(2, 3), scale=2)) == (6, 12)
    with pytest.raises(AttributeError):
        calc.current = 1
    for name in ("broken()` | does not compile", "writes(int &)` | it writes"):
        assert name in report(geo)


@pytest.mark.parametrize(
    "how, message",
    [(0, "assertion failed: how != 0"), (1, "it broke"), (2, "abort"), (40, "overflow")],
)
def test_failures_raise(geo, how, message):
    calc = geo.Calc(5)
    with pytest.raises(Exception, match=message):
        calc.fail(how)
    assert calc.value == 5


def test_operators_outside_the_class(geo):
    v = same = geo.Vec(1, 2)
    v *= 2
    assert v is same and v.v == [2, 4] and v == geo.Vec([2, 9]) and (v + v).v == [4, 0]
    assert (geo.Odd() % 2, 5.0 - geo.Odd()) == (3, 5)
    assert "operator/(const Vec<T> &, T) for geo::Vec<float>` | a template" in report(geo)


def test_odd_members(geo):
    odd = geo.Odd()
    assert (int(odd), type(odd.pos), odd.x_of(geo.Plain(3)), geo.Reuses.K) == (
        300,
        geo.OddPos,
        3,
        4,
    )
    for action, error, message in (
        (lambda: odd[2], IndexError, "out of range"),
        (lambda: odd.x_of(odd), TypeError, "no overload"),
        (lambda: odd.fill(None, 64), ValueError, "null"),
        (odd.never, Exception, "terminate"),
    ):
        with pytest.raises(error, match=message):
            action()
    assert "elsewhere()` | not defined" in report(geo) and "Odd::Inner` | not among" in report(geo)


def test_diff_sees_overloads_and_constants(tmp_path):
    sides = {
        "old": "static const int K = 1; int f(int a) { return 0; }",
        "new": "static const int K = 2; int f(int a, int b = 0) { return 0; }",
    }
    for side, members in sides.items():
        header = write(
            tmp_path / side / "s.hpp", f"struct S {{ struct {{ int x; }} p; {members} }};"
        )
        assert run("generate", header, "--type", "S=S", "-o", header.parent, "--no-format")[0] == 0
    status, printed = run("diff", tmp_path / "old/s", tmp_path / "new/s")
    assert (status, printed.splitlines()[:-1]) == (1, ["BREAKS changed constant S.K: 1 -> 2"])


def test_a_failed_call_changes_no_argument(geo):
    zero, other = geo.Calc(0), geo.Calc(4)
    with pytest.raises(ZeroDivisionError):
        zero.swap(other)
    other.swap(zero)
    assert (zero.value, other.value) == (25, 0)


def test_a_pointer_outside_host_memory_is_not_followed(geo):
    page = mmap.mmap(-1, 4096)  # without access, as device memory is mapped
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), 4096, 0) == 0
    assert geo.Calc().first(np.array([9], np.int32)) == 9
    for pointer in (None, address):
        with pytest.raises(ValueError, match="null or not in host memory"):
            geo.Calc().first(pointer)


def test_the_cache_serves_a_machine_with_no_compiler(folder, tmp_path):
    package = generate(
        tmp_path, folder / "geo.hpp", "--type", "Calc=geo::Calc<long>", "--type", "P=geo::Plain"
    )
    code = f"import {package.__name__} as p; print(p.P(1, 2).y, p.Calc.SIZEOF)"
    code += "; print(p.Calc(3).add(1))"
    env = os.environ | {"CUBIND_CACHE_DIR": str(tmp_path / "cache")}
    without = python(code, cwd=tmp_path, env=env | {"CXX": "no-such-c++"})
    assert without.stdout == "2.0 8\n" and "needs a C++ compiler" in without.stderr
    racing = [
        subprocess.Popen(
            [sys.executable, "-c", code], cwd=tmp_path, env=env, stdout=subprocess.PIPE
        )
        for _ in range(3)
    ]
    assert [each.communicate()[0] for each in racing] == [b"2.0 8\n114\n"] * 3
    assert len(os.listdir(tmp_path / "cache")) == 1
    (tmp_path / "other").mkdir()
    Path(package.__file__).parent.rename(tmp_path / "other" / package.__name__)
    assert (
        python(code, cwd=tmp_path / "other", env=env | {"CXX": "no-such-c++"}).stdout
        == "2.0 8\n114\n"
    )


@pytest.mark.parametrize(
    "option, message",
    [
        ("A=geo::Missing", "no type named 'Missing'"),
        ("A=int", "not a class"),
        ("A=geo::Owner", "its destructor does work"),
        ("A=geo::Plain; int x", "is not a C++ type"),
        ("a b=geo::Plain", "cannot be a name"),
        ("geo::Plain", "--type takes NAME="),
    ],
)
def test_bad_types(folder, tmp_path, option, message):
    status, printed = run("generate", folder / "geo.hpp", "--type", option, "-o", tmp_path)
    assert status == 2 and message in printed and not os.listdir(tmp_path)


def test_any_error_in_the_header_is_fatal(tmp_path):
    header = write(tmp_path / "bad.hpp", "struct A {\n  mystery_t x;\n};")
    status, printed = run("generate", header, "--type", "A=A", "-o", tmp_path)
    assert status == 2 and f"{header}:2: unknown type name 'mystery_t'" in printed
