"""What a C++ header declares, under which names, and how it is read."""

import pytest

from ..cxx_support import bound
from ..support import INCLUDES, generate, report, run, write


def test_enums_keep_their_values(tmp_path):
    it = bound(
        tmp_path,
        """
        #include <cstdint>
        using byte = unsigned char;
        enum class Slot : uint8_t { First, Unused = 0xFF };
        enum Plain : byte { PLAIN_LOW, PLAIN_HIGH = 200 };
        enum class Flag : bool { No, Yes };
        enum class Wide : uint64_t { All = ~0UL };
        enum class Letter : char16_t { Last = 0xFFFF };
        enum class Signed : int8_t { Low = -128 };
        enum class Glyph : wchar_t { A = L'a' };
        namespace ns { enum : uint16_t { LOOSE = 0xFFFF }; }
        struct Entry {
            static constexpr Wide ALL = Wide::All;
            static constexpr __int128 HUGE_ONE = (__int128)1 << 100;
            enum : uint32_t { MOST = ~0U };
            Slot slot = Slot::Unused;
            Flag flag = Flag::Yes;
        };
        """,
    )
    found = it.Slot.Unused, it.Plain.HIGH, it.Flag.Yes, it.Letter.Last, it.Signed.Low, it.Glyph.A
    assert found == (255, 200, 1, 65535, -128, 97)
    assert (it.Wide.All, it.LOOSE, it.Entry.MOST) == (2**64 - 1, 65535, 2**32 - 1)
    assert it.Entry().slot is it.Slot.Unused and it.Entry().flag is it.Flag.Yes
    assert it.Entry.ALL is it.Wide.All and not hasattr(it.Entry, "HUGE_ONE")


def test_the_outermost_declaration_keeps_a_name(tmp_path):
    it = bound(
        tmp_path,
        """
        #define ALL(n) constexpr int BLOCK = n; struct Params { int stages = n; }; \\
            enum class Mode { On = n }; inline int size(int) { return n; }
        namespace detail { ALL(1) inline int size(double) { return 0; } }
        namespace v1 { ALL(2) }
        inline namespace v2 { ALL(3) }
        namespace a { constexpr int TILE = 4; struct Tile { int n = 4; }; }
        namespace b { constexpr int TILE = 5; struct Tile { int n = 5; }; }
        namespace b { constexpr int LOOSE = 6; struct Plain { char c = 0; }; }
        namespace b { constexpr int ONLY = 8; }
        enum { LOOSE = 7 };
        struct Plain { long n; };
        """,
    )
    assert (it.BLOCK, it.Params().stages, it.Mode.On, it.size(0)) == (3, 3, 3, 3)
    assert (it.DETAIL_BLOCK, it.V1Params().stages, it.DetailMode.On, it.v1_size(0)) == (1, 2, 1, 2)
    assert (it.A_TILE, it.BTile().n, it.LOOSE, it.B_LOOSE, it.ONLY) == (4, 5, 7, 6, 8)
    assert (it.Plain.SIZEOF, it.BPlain.SIZEOF) == (8, 1)
    assert not hasattr(it, "TILE") and not hasattr(it, "Tile")
    with pytest.raises(TypeError):
        it.size(1.5)


def test_so_does_the_outermost_kernel(tmp_path):
    header = "namespace detail { __global__ void fill(int *p); } __global__ void fill(float *p);"
    rows = bound(tmp_path, header).Kernels._rows
    assert {name: row["symbol"] for name, row in rows.items()} == {
        "detail_fill": "_ZN6detail4fillEPi",
        "fill": "_Z4fillPf",
    }


def test_classes_that_clang_has_no_size_for(tmp_path):
    it = bound(
        tmp_path,
        """
        class Message { int length; char text[]; };
        template <class T> struct Outer { struct Inner; static const int K; T t; };
        template <class T> struct Outer<T>::Inner { T value; int get() { return 1; } };
        struct Plain { static const int K; int n = 1; };
        inline const int Plain::K = 2;
        """,
    )
    assert it.Message.SIZEOF == 4 and "length" in repr(it.Message())
    assert "Inner is incomplete, or is a part of a template" in report(it)
    assert not hasattr(it, "K")


def test_a_type_with_the_name_of_a_function(tmp_path):
    it = bound(
        tmp_path,
        """
        struct usage { long bytes; int files; };
        extern "C" int usage(const char *path, struct usage *found);
        namespace ns {
        struct clock { static const int HZ = 5; int ticks = 1; static int rate() { return HZ; } };
        inline int clock(const struct clock &c) { return c.ticks; }
        enum class mode { fast = 2 };
        inline int mode(enum mode m) { return int(m); }
        struct File { struct Pos { int at = 3; } Pos; int at(struct Pos p) { return p.at; } };
        }
        """,
    )
    assert (it.Usage.SIZEOF, it.Clock.HZ, it.Clock.rate(), it.clock(it.Clock())) == (16, 5, 5, 1)
    assert (it.mode(it.Mode.fast), it.File().at(it.File().Pos)) == (2, 3)


def test_inline_functions_are_bound(tmp_path):
    it = bound(tmp_path, "namespace m { constexpr int twice(int n = 2) { return 2 * n; } }")
    assert (it.twice(), it.twice(n=4)) == (4, 8)
    header = """
        typedef struct { float x, y; } point_t;
        typedef enum { COLOR_RED, COLOR_BLUE } color_t;
        extern "C" { int paint(color_t); static inline int is_blue(color_t c) { return c; } }
        inline point_t flipped(const point_t &p) { return {p.y, p.x}; }
        inline void clear(point_t *p) { p->x = 0; }
        template <class T> T same(T t) { return t; }
        int declared(int);
    """
    it = bound(tmp_path, header)
    it.clear(point := it.flipped((1, 2)))
    assert (it.is_blue(it.Color.BLUE), point) == (1, it.Point(0, 1))
    assert "`same` | a template" in report(it) and "`declared` | not a library" in report(it)


def test_one_odd_declaration_costs_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "g++ -std=gnu++17")
    header = """
        inline int abs(char, int n) { return n; }
        inline int _helper() { return 0; }
        namespace { struct Local { int a = 3; int f() { return a; } }; }
        namespace n {
        using b = bool;
        template <class T> struct Z;
        template <> struct Z<b *> { int f() { return 1; } };
        }
        struct Outer { struct { int u; } w; int f() { return 2; } };
    """
    it = generate(tmp_path, write(tmp_path / "a\n#error no\n/it.hpp", header))
    assert (it.abs_(0, 4), it.Local().f(), it.ZBool().f(), it.Outer().f()) == (4, 3, 1, 2)


CXX20 = """
#include <compare>
#include <concepts>
template <std::floating_point T> struct Point {
    T x, y;
    Point(T x, T y) : x(x), y(y) {}
    int sum() const requires std::integral<T> { return 0; }
    T sum() const requires std::floating_point<T> { return x + y; }
    auto operator<=>(const Point &) const = default;
};
struct Rank { int n; friend auto operator<=>(const Rank &, const Rank &) = default; };
"""


@pytest.mark.parametrize("in_spec", [False, True])
def test_the_standard_can_be_chosen(tmp_path, monkeypatch, in_spec):
    write(tmp_path / "it.hpp", CXX20)
    spec = 'format = 1\ncxx.types = { Point = "Point<float>", Rank = "Rank" }\n'
    spec += 'cxx.standard = "c++20"' * in_spec
    monkeypatch.setenv("CXX", "g++ -std=c++17" if in_spec else "g++ -std=c++20")
    it = generate(tmp_path, write(tmp_path / "it.toml", spec)).it
    Point = it.Point
    monkeypatch.delenv("CXX")
    assert Point(1, 2.5).sum() == 3.5 and it.Rank(1) < it.Rank(2)
    assert (
        Point(1, 2) < Point(1, 3) and Point(2, 0) >= Point(1, 3) and Point(0, 0) == Point(-0.0, 0)
    )


def test_a_standard_that_is_none(tmp_path):
    write(tmp_path / "it.hpp", CXX20)
    spec = write(tmp_path / "it.toml", 'format = 1\ncxx.standard = "c++20 -o x"')
    status, printed = run("generate", spec, "-o", tmp_path)
    assert status == 2 and "must name a standard" in printed


def test_types_that_nvcc_declares_by_itself(tmp_path):
    header = "#include <cuda.h>\nstruct Params { int n = 1; };\nvoid run(Params &, cudaStream_t);"
    assert bound(tmp_path, header, "-I", INCLUDES[1]).Params().n == 1


@pytest.mark.parametrize("suffix", [".h", ".hpp", ".cuh"])
@pytest.mark.parametrize("path", ['3.5" disks/it', 'a"\n#error no\n/it', "a\\/it", 'a/3.5"'])
def test_a_path_stays_text(tmp_path, path, suffix):
    header = '#include "part.h"\nstatic inline int size(void) { return KIB * 1024; }'
    write(
        (path := write(tmp_path / f"{path}{suffix}", header)).with_name("part.h"), "#define KIB 2"
    )
    it = generate(tmp_path, path, *["--shim", "size"] * (suffix == ".h"))
    assert (it.size(), it.KIB) == (2048, 2)


@pytest.mark.parametrize(
    "use", ['{} extern "C" int take(u60 value);', "namespace n {{ {} struct S {{ u60 value; }}; }}"]
)
def test_deep_unions_are_refused(tmp_path, use):
    nested = "".join(f"union u{i + 1} {{ u{i} a, b; }};" for i in range(60))
    header = write(tmp_path / "it.hpp", use.format("union u0 { int x; };" + nested))
    status, printed = run("generate", header, "-o", tmp_path / "out")
    assert status == 2 and "limit of 1,000,000 nested fields" in printed
