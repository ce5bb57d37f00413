"""Python does what C++ would: names, overloads, constructors, copies and lifetimes."""

import copy
import ctypes
import gc
import pickle
import weakref

import numpy as np
import pytest

from .support import INCLUDES, generate, report, run, write


def bound(folder, header, *options):
    return generate(folder, write(folder / "it.hpp", header), *options)


def module(header):
    @pytest.fixture(scope="module")
    def made(tmp_path_factory):
        return bound(tmp_path_factory.mktemp("cxx"), header)

    return made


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


copied = module("""
    struct Stack {
        int slots[4] = {};
        int *top = slots;
        Stack() = default;
        Stack(const Stack &other) { *this = other; }
        Stack &operator=(const Stack &other) {
            for (int i = 0; i < 4; i++) slots[i] = other.slots[i];
            top = slots + (other.top - other.slots);
            return *this;
        }
        void push(int value) { *top++ = value; }
    };
    struct Holder { Stack one, many[2]; };
    struct Traced {
        int trace = 0;
        Traced() {}
        Traced(const Traced &other) : trace(other.trace * 10 + 1) {}
        Traced &operator=(const Traced &other) { trace = other.trace * 10 + 2; return *this; }
    };
    struct Box { Traced inner; };
    struct Unique {
        Unique() {}
        Unique(const Unique &) = delete;
        void operator=(const Unique &) = delete;
    };
    struct Shape { int size = 1; virtual int sides() const { return 0; } };
    struct Square : Shape { int sides() const override { return 4; } };
""")


def in_field(it, first):
    (holder := it.Holder()).one = first
    return holder.one


def in_array_field(it, first):
    (holder := it.Holder()).many = [first, first]
    return holder.many[1]


def in_array(it, first):
    (stacks := it.Stack.array(3))[:2] = [first, first]
    return copy.copy(stacks)[1]


@pytest.mark.parametrize(
    "make",
    [
        lambda it, first: it.Stack(first),
        lambda it, first: copy.copy(first),
        lambda it, first: copy.deepcopy(first),
        lambda it, first: it.Stack().set(first),
        lambda it, first: copy.copy(it.Holder(first)).one,
        *(in_field, in_array_field, in_array),
    ],
)
def test_a_copy_is_made_by_the_class(copied, make):
    (first := copied.Stack()).push(1)
    second = make(copied, first)
    second.push(9)
    assert (first.slots, second.slots) == ([1, 0, 0, 0], [1, 9, 0, 0])


def test_construction_and_assignment_are_told_apart(copied):
    zero, box = copied.Traced(), copied.Box()
    box.inner = zero
    assert (copied.Traced(zero).trace, copied.Box(zero).inner.trace, box.inner.trace) == (1, 1, 2)


def test_what_cxx_would_not_copy(copied):
    for make in (copied.Unique, copy.copy, copied.Unique().set):
        with pytest.raises(TypeError, match="cannot be copied"):
            make(copied.Unique())
    with pytest.raises(TypeError, match="cannot pickle"):
        pickle.dumps(copied.Stack())


def test_a_copy_keeps_its_own_virtual_functions(copied):
    square, shapes = copied.Square(), copied.Shape.array(1)
    shapes[0] = square
    assert (copied.Shape(square).sides(), copied.Shape().set(square).sides()) == (0, 0)
    assert (square.set(copied.Square()).sides(), shapes[0].sides()) == (4, 0)


kept = module("""
    #include <string>
    struct Row {
        const int *cells;
        int get(int i) const { return cells[i]; }
        const int &at(int i) const { return cells[i]; }
        Row next() const { return {cells + 1}; }
    };
    struct Board {
        int cells[4];
        explicit Board(int fill) : cells{fill, fill, fill, fill} {}
        Row row(int i) const { return {cells + 2 * i}; }
        Row from_one() const { const int *first = cells; return {first - 1}; }
        void lend(Row &to) const { to.cells = cells; }
    };
    struct Label {
        const char *text;
        explicit Label(const char *given) : text(given) {}
        Label(const std::string &given, int) : text(given.c_str()) {}
        void rename(const char *given) { text = given; }
        int get(int i) const { return text[i]; }
    };
    struct Number { const int &n; Number(const int &n) : n(n) {} int get(int) const { return n; } };
    struct Peek {
        const Board &b;
        Peek(const Board &b) : b(b) {}
        int get(int i) const { return b.cells[i]; }
    };
    struct Word {
        const std::string &s;
        Word(const std::string &s) : s(s) {}
        int get(int i) const { return s[i]; }
    };
    struct Tag {
        Label *label;
        Tag(Label *l) : label(l) {}
        void put(const char *t) { label->text = t; }
    };
    inline const char *title;
    inline const Board *current;
    inline void set_title(const char *text) { title = text; }
    inline int initial() { return *title; }
    inline void set_board(const Board *board) { current = board; }
    inline int corner() { return current->cells[0]; }
""")
TEXT = "\7" * 60


def lent(it):
    it.Board(7).lend(row := it.Row())
    return row


def through_a_pointer(it):
    it.Tag(label := it.Label("")).put(TEXT)
    return label


def litter(it):
    gc.collect()
    return [
        (it.Board(-1), it.Label("z" * 60, 0), it.Label("z" * 60), it.Number(-1)) for _ in range(50)
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda it: it.Board(7).row(1),
        lambda it: copy.copy(it.Board(7).row(0).next()),
        lambda it: it.Label(TEXT),
        lambda it: it.Label(TEXT, 0),
        lambda it: it.Number(7),
        lambda it: it.Peek(it.Board(7)),
        lambda it: it.Peek((7,)),
        lambda it: it.Word(TEXT),
        *(lent, through_a_pointer),
    ],
)
def test_what_is_pointed_at_stays(kept, make):
    view = make(kept)
    assert litter(kept) and view.get(0) == 7


def test_so_does_what_a_pointer_just_misses(kept):
    row = kept.Board(7).from_one()
    assert litter(kept) and row.get(1) == 7


def test_it_stays_no_longer_than_that(kept):
    row = (board := kept.Board(7)).row(0)
    watched = weakref.ref(board)
    del board
    assert row.at(1) == 7 and watched()
    kept.Board(8).lend(row)
    gc.collect()
    assert row.at(1) == 8 and not watched()


def test_a_static_pointer_keeps_its_target(kept):
    kept.set_title(TEXT)
    kept.set_board(board := kept.Board(7))
    watched = weakref.ref(board)
    del board
    assert litter(kept) and kept.initial() == kept.corner() == 7 and watched()
    kept.set_board(None)
    assert not watched()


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
