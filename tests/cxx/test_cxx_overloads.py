"""Python calls what C++ would: overloads, constructors and inherited members."""

import ctypes

import numpy as np
import pytest

from ..cxx_support import bound, module

family = module("""
    struct Duration {
        long micros;
        explicit Duration(long millis) : micros(millis * 1000) {}
        Duration(int seconds, int millis) : micros((seconds * 1000 + millis) * 1000) {}
    };
    struct Timeout : Duration { using Duration::Duration; Timeout(int, int) : Duration(9) {} };
    template <class T> struct Scaled {
        T value;
        Scaled(T x) : value(2 * x) {}
        int kind(T) { return 1; }
    };
    template <class T> struct Named : Scaled<T> {
        typedef Scaled<T> Base;
        using Base::Base;
        using Base::kind;
        int kind(double) { return 2; }
    };
    struct Deep : Named<int> { using Named<int>::Named; };
    struct Palette {
        int first = 100;
        int pick(int index) const { return first + index; }
        int gone(int) const { return 1; }
        static constexpr int SIZE = 3;
    protected:
        int secret() const { return 7; }
    };
    struct Extra { int more = 5; int pick(bool) const { return more; } };
    struct Gradient : Palette, Extra {
        using Palette::pick, Extra::pick, Palette::secret;
        int pick(double share) const { return first + int(255 * share); }
        template <class T> int gone(T) const { return 2; }
        static inline int SIZE = 4;
    };
    inline int more_of(const Extra &extra) { return extra.more; }
    struct Elsewhere { int x; Elsewhere(); Elsewhere(int); };
    struct Counter { static inline int total = 0; static const int STEP = 1; };
""")


def test_inherited_constructors_run(family):
    assert (family.Timeout(5).micros, family.Timeout(1, 2).micros) == (5000, 9000)
    assert family.Deep(4).value == 8
    with pytest.raises(TypeError, match="no overload"):
        family.Timeout()


def test_using_brings_in_overloads(family):
    it = family.Gradient()
    assert [it.pick(1), it.pick(1.0), it.pick(True), it.secret()] == [101, 355, 5, 7]
    assert (family.Deep(1).kind(1), family.Deep(1).kind(1.0), family.more_of(it)) == (1, 2, 5)


def test_a_member_that_is_not_bound_still_hides_the_base(family):
    assert not hasattr(family.Gradient(), "gone") and not hasattr(family.Gradient, "SIZE")
    assert (family.Palette().gone(0), family.Palette.SIZE) == (1, 3)


def test_fields_do_not_stand_in_for_a_constructor(family):
    for arguments in ((), (5,)):
        with pytest.raises(TypeError, match="not bound"):
            family.Elsewhere(*arguments)
    assert family.Elsewhere(x=5).x == 5


@pytest.mark.parametrize("name", ["total", "STEP"])
def test_a_static_member_cannot_be_assigned(family, name):
    for owner in (family.Counter, family.Counter()):
        with pytest.raises(AttributeError):
            setattr(owner, name, 5)


ranked = module("""
    #include <cstdint>
    #include <string>
    #include <vector>
    #define PICK(T) inline const char *pick(T) { return #T; }
    PICK(char16_t) PICK(long long) PICK(bool) PICK(int8_t) PICK(uint8_t) PICK(int16_t)
    PICK(uint16_t) PICK(int32_t) PICK(uint32_t) PICK(int64_t) PICK(uint64_t)
    PICK(float) PICK(double)
    enum Loose { LOOSE_A };
    enum Small : uint8_t { SMALL_A };
    enum Fixed : unsigned { FIXED_A };
    inline int pair(double, int) { return 1; }
    inline int pair(long, long) { return 2; }
    inline int promoted(unsigned) { return 1; }
    inline int promoted(int) { return 2; }
    inline std::string echo(const std::string &text) { return text; }
    inline const int &larger(const int &a, const int &b) { return a > b ? a : b; }
    inline const int &limit() { static const int most = 12; return most; }
    struct It {
        int n = 0;
        int twin() const { return 1; }
        int twin() { return 2; }
        int take(const It &) { return 1; }
        int take(It &) { return 2; }
        int deleted(double) { return 0; }   int deleted(int) = delete;
        int missing(double) { return 0; }   int missing(int);
        int unbound(double) { return 0; }   std::vector<int> unbound(int) { return {}; }
        int generic(double) { return 0; }   template <class T> int generic(T) { return 1; }
        int closed(double) { return 0; }
    private:
        int closed(int) { return 1; }
    };
""")


def test_a_typed_scalar_picks_its_own_type(ranked):
    for name in (f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)):
        picked = ranked.pick(getattr(np, name)(1)), ranked.pick(getattr(ctypes, f"c_{name}")(1))
        assert picked == (f"{name}_t",) * 2
    values = np.float32(1), np.float64(1), np.True_, np.array(1, np.uint16), ctypes.c_float(1)
    assert list(map(ranked.pick, values)) == ["float", "double", "bool", "uint16_t", "float"]
    values = 1, 1 << 31, 1 << 63, ranked.Loose.A, ranked.Small.A, ranked.Fixed.A
    wanted = "int32_t int64_t uint64_t int32_t uint8_t uint32_t".split()
    assert list(map(ranked.pick, values)) == wanted


def test_ranks_are_those_of_cxx(ranked):
    assert (ranked.pair(1, 1), ranked.promoted(np.uint8(1)), ranked.promoted(True)) == (1, 2, 2)
    assert (ranked.It().twin(), ranked.It().take(ranked.It())) == (2, 2)


@pytest.mark.parametrize("name", ["deleted", "missing", "unbound", "generic", "closed"])
def test_no_overload_is_called_in_place_of_another(ranked, name):
    method = getattr(ranked.It(), name)
    with pytest.raises(TypeError, match=rf"C\+\+ would call It::{name}\((int|T)\)"):
        method(1)
    assert method(1.0) == 0


def test_results(ranked):
    assert (ranked.echo("a\0é"), ranked.larger(3, 4), ranked.limit()) == ("a\0é", 4, 12)


def test_array_parameters(tmp_path):
    it = bound(
        tmp_path,
        """
        struct Index {
            int items[2];
            Index(int fill = 0) : items{fill, fill} {}
            Index(int values[]) : items{values[0], values[1]} {}
            void get(int out[2]) const { out[0] = items[0], out[1] = items[1]; }
        };
        inline int offset(const Index &at) { return at.items[0] * 10 + at.items[1]; }
        inline float corner(const float m[][2]) { return m[1][1]; }
        inline int initial(const char text[]) { return *text; }
        """,
    )
    made = it.Index([1, 2]), it.Index(1, 2), it.Index(np.array([1, 2], np.int32)), (1, 2)
    assert list(map(it.offset, made)) == [12] * 4
    for out in ([0, 0], np.zeros(2, np.int32), it.Index().items):
        it.Index(3, 4).get(out)
        assert list(out) == [3, 4]
    assert it.corner([(1, 2), (3, 4)]) == it.corner(np.full((2, 2), 4, np.float32)) == 4
    assert it.initial("A") == 65
    for action, error in (
        (lambda: it.Index([1]), IndexError),
        (lambda: it.Index(np.zeros(2)), TypeError),
        (lambda: it.Index(5).get((0, 0)), TypeError),
        (lambda: it.Index().get(np.zeros(1, np.int32)), ValueError),
    ):
        with pytest.raises(error):
            action()


def test_defaults_count_wherever_they_are_written(tmp_path):
    it = bound(
        tmp_path,
        """
        #define FIVE = 5
        struct B { int v; B(int x, int y = 5) : v(x + y) {} explicit B(double) : v(-1) {} };
        struct D : B { using B::B; int f(int a, int b FIVE) { return a + b; } int f(double); };
        inline int use() { return D(1, 2).v; }
        int f(int, int);
        inline int f(int a, int b = 5) { return a + b; }
        inline int f(double) { return -1; }
        """,
    )
    assert it.D(1).v == it.D(1).f(1) == it.f(1) == 6


def test_using_names_its_base(tmp_path):
    it = bound(
        tmp_path,
        """
        struct A { int f(int) { return 1; } int f(double) { return 2; } };
        struct B : A { int f(long) { return 3; } };
        struct C : B { using A::f; };
        struct E { int f(float) { return 4; } };
        struct F : B, E { using B::f; };
        """,
    )
    assert (it.C().f(1), it.C().f(1.0), it.F().f(1)) == (1, 2, 3)
    with pytest.raises(TypeError):
        it.F().f(np.float32(1))


def test_using_joins_the_functions_of_namespaces(tmp_path):
    header = """
        namespace a { inline int f(int) { return 1; } }
        namespace b { inline int f(bool) { return 2; } inline int g(int) { return 3; } }
        inline int f(double) { return 4; }
        inline int g(double) { return 5; }
        using namespace a;
        using b::f;
    """
    it = bound(tmp_path, header)
    assert (it.f(1), it.f(True), it.f(1.0), it.g(1), it.b_g(1)) == (1, 2, 4, 5, 3)


def test_templates_outrank_conversions_and_nothing_else(tmp_path):
    it = bound(
        tmp_path,
        """
        #include <cstddef>
        #include <type_traits>
        struct It {
            template <class T> int same(T, T);             int same(double, double) { return 1; }
            template <class T> int sized(T, std::size_t);  int sized(double, size_t) { return 1; }
            template <class... T> int pack(T...);          int pack(double, double) { return 1; }
            template <class T, int N = 1> int more(T);     int more(double) { return 1; }
            template <class T> int typed(const T *);       int typed(const void *) { return 1; }
            template <class T> int operator*(T);           int operator*(double) { return 1; }
            template <class T> int named(int);             int named(double) { return 1; }
            template <class T, class = std::enable_if_t<sizeof(T) == 1>> int only(T);
            int only(double) { return 1; }
        };
        """,
    ).It()
    assert it.same(1, 2.0) == it.named(1) == it.only(1) == it.pack(1.0, 2.0) == it * 1.0 == 1
    calls = {"same": (1, 2), "sized": (1, 1), "pack": (1, 2.0), "more": (1,), "__mul__": (1,)}
    for name, arguments in (calls | {"typed": (np.zeros(1),)}).items():
        with pytest.raises(TypeError, match="would call"):
            getattr(it, name)(*arguments)


def test_pointers_and_references(tmp_path):
    it = bound(
        tmp_path,
        """
        struct A { int a = 1; }; struct B { int b = 2; }; struct D : A, B {};
        inline int base(const void *) { return -1; }
        inline int base(const B *b) { return b->b; }
        inline int writes(const float *) { return 0; }
        inline int writes(float *) { return 1; }
        inline int moved(double) { return 0; }
        inline int moved(int &&n) { return n; }
        inline int second(const char *const words[2]) { return words[1] ? *words[1] : 0; }
        inline int flag(const bool flags[2]) { return flags[1]; }
        inline A &shared() { static A a; return a; }
        inline const A &seen() { return shared(); }
        """,
    )
    (fixed := np.zeros(1, np.float32)).flags.writeable = False
    assert (it.base(it.D()), it.writes(fixed.copy()), it.writes(fixed), it.moved(3)) == (2, 1, 0, 3)
    assert (it.second(["a", "b"]), it.second(["a", None]), it.flag([0, 1])) == (98, 0, 1)
    seen, it.shared().a = it.seen(), 5
    assert seen.a == 5
    with pytest.raises(TypeError):
        it.flag(np.array([0, 1]))


def test_plain_structs_have_their_operators(tmp_path):
    it = bound(
        tmp_path,
        """
        struct F { int a; friend bool operator==(F x, F y) { return x.a % 10 == y.a % 10; } };
        struct V { float x, y; };
        inline V operator+(V a, V b) { return {a.x + b.x, a.y + b.y}; }
        """,
    )
    assert it.F(1) == it.F(11) != it.F(2) and it.V(1, 2) + it.V(1, 2) == it.V(2, 4)
