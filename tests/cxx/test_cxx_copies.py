"""C++ objects are copied by their classes, and keep alive what they point at."""

import copy
import gc
import pickle
import weakref

import pytest

from ..cxx_support import module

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
