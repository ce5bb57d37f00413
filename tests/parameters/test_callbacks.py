"""Python functions that C calls, with no spec: what they get, and what C gets back."""

import ctypes
import gc
import sys

import pytest

from ..support import bind, with_spec

HEADER = """
#include <complex.h>
typedef struct { int width, height; } extent;
typedef struct { int kind; const void *data[3]; } cursor;
typedef struct { int count; int values[]; } series;
typedef int (*step_fn)(int);
typedef int (*visit_fn)(cursor, float _Complex);
typedef void (*release_fn)(void *);
typedef struct { step_fn step; visit_fn visit; } hooks;
#define RELEASE_NEVER ((release_fn)0)
#define RELEASE_COPY ((release_fn)-1)
int area(void (*measure)(extent *));
int read_only(int (*look)(extent *));
int run_step(step_fn step);
double run_real(double (*step)(void));
int run_hooks(const hooks *all);
int visit_one(visit_fn visit);
int width_of(extent *(*lookup)(void));
int first_letter(const char *(*name)(void));
int sum_series(int (*add)(const series *));
int release_mode(release_fn release);
void feed(void (*sink)(const char *data, unsigned long size));
const char *peek(unsigned long *length);
"""
SOURCE = """
#include <stdlib.h>
static void __attribute__((noinline)) dirty(void) {
    volatile unsigned char bytes[16384];
    for (unsigned i = 0; i < sizeof bytes; i++) bytes[i] = 0x55;
}
int area(void (*measure)(extent *)) { extent e = {0, 7}; measure(&e); return e.width * e.height; }
int read_only(int (*look)(extent *)) { static const extent e = {4, 5}; return look((extent *)&e); }
int run_step(step_fn step) { dirty(); return step(1); }
double run_real(double (*step)(void)) { dirty(); return step(); }
int run_hooks(const hooks *all) { return run_step(all->step) + visit_one(all->visit); }
int visit_one(visit_fn visit) { return visit((cursor){40}, 2 * I); }
int width_of(extent *(*lookup)(void)) { dirty(); extent *e = lookup(); return e ? e->width : -1; }
int first_letter(const char *(*name)(void)) { const char *s = name(); name(); return *s; }
int sum_series(int (*add)(const series *)) { return add((const series *)(int[]){3, 1, 2, 3}); }
int release_mode(release_fn release) { return release == RELEASE_COPY ? 1 : release ? 2 : 0; }
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return bind(tmp_path_factory.mktemp("callbacks"), HEADER, SOURCE)


@pytest.fixture(params=["pythonic", "raw"])
def layer(request, package):
    return package.raw if request.param == "raw" else package


@pytest.fixture
def errors(monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", (found := []).append)
    return found


def contents(record):
    return getattr(record, "contents", record)


def visit(cursor, number):
    return cursor.kind + int(number.imag)


def test_writes_reach_c(layer):
    assert layer.area(lambda extent: setattr(contents(extent), "width", 6)) == 42
    assert layer.read_only(lambda extent: contents(extent).height) == 5


@pytest.mark.parametrize("failing", [lambda *_: 1 // 0, lambda *_: [], lambda *_: sys.exit()])
def test_c_gets_zero_from_one_that_fails(layer, errors, failing):
    assert (layer.run_step(failing), layer.run_real(failing), layer.width_of(failing)) == (0, 0, -1)
    assert len(errors) == 3


def test_also_through_a_field_or_a_typedef(package, errors):
    raw = package.raw
    assert raw.run_hooks(raw.hooks(lambda x: 1 // 0, visit)) == 42
    assert raw.run_hooks(raw.hooks(raw.step_fn(lambda x: None), raw.visit_fn(visit))) == 42
    assert [each.exc_type for each in errors] == [ZeroDivisionError, TypeError]


def test_a_typedef_mixes_with_plain_ctypes(package):
    raw, plain = package.raw, ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)
    ours, theirs = raw.step_fn(lambda x: x + 1), plain(lambda x: x + 2)
    assert isinstance(ours, plain) and isinstance(theirs, raw.step_fn) and ours(1) == 2
    assert raw.run_step(raw.step_fn.from_param(theirs)) == 3
    assert raw.hooks().visit is None and not raw.hooks().step


def test_values(layer):
    assert layer.visit_one(visit) == 42
    assert layer.sum_series(lambda s: sum(contents(s).values[: contents(s).count])) == 6


def test_what_a_result_points_at_stays(layer, package):
    extent = package.Extent(9)
    for given in (extent, ctypes.pointer(extent), ctypes.addressof(extent)):
        assert layer.width_of(lambda given=given: given) == 9
    assert layer.width_of(lambda: package.Extent(8)) == 8
    letters = iter("ab")
    assert layer.first_letter(lambda: (gc.collect(), next(letters) * 600)[1]) == ord("a")


def test_the_headers_own_constants(layer, package):
    given = package.RELEASE_NEVER, package.RELEASE_COPY, print
    assert [layer.release_mode(each) for each in given] == [0, 1, 2]
    with pytest.raises(TypeError, match="release must be callable"):
        package.release_mode(8)


def test_a_result_that_does_not_fit_is_an_error(tmp_path, monkeypatch):
    header = "typedef struct { unsigned char (*level)(void); } hooks; int ask(const hooks *h);"
    it = bind(tmp_path, header, "int ask(const hooks *h) { return h->level(); }")
    monkeypatch.setattr(sys, "unraisablehook", (errors := []).append)
    assert [it.ask(it.Hooks(lambda n=n: n)) for n in (255, 300)] == [255, 0]
    assert [each.exc_type for each in errors] == [OverflowError]


def test_a_buffer_and_counted_text_come_as_pointers(tmp_path):
    header = """
        int first(int (*read)(char *buffer, int room));
        int feed(int (*sink)(const char *data, int size));
    """
    source = """
        int first(int (*read)(char *, int)) { char b[8] = ""; return read(b, 8) + b[1]; }
        int feed(int (*sink)(const char *, int)) { return sink("a\\0b", 3); }
    """
    it = bind(tmp_path, header, source)
    for layer in (it, it.raw):
        assert layer.first(lambda buffer, room: ctypes.memmove(buffer, b"\5\6", 2) and room) == 14
    assert it.raw.feed(lambda data, size: ctypes.string_at(data, size) == b"a\0b")
    assert not hasattr(it, "feed")  # until a role says what the length is


def test_a_record_that_is_returned_is_the_one_that_was_given(tmp_path):
    header = "typedef struct { int x; } pt; int same(pt *(*pick)(pt *p));"
    source = "int same(pt *(*pick)(pt *)) { pt p = {1}; return pick(&p) == &p; }"
    it = bind(tmp_path, header, source)
    assert (it.same(lambda p: p), it.same(lambda p: it.Pt())) == (1, 0)


def test_a_length_that_comes_back(tmp_path):
    header = "int pull(void (*fill)(char *to, long *n));"
    source = "int pull(void (*f)(char *, long *)) { char b[4]; long n = 4; f(b, &n); return b[n]; }"
    spec = 'callbacks."pull.fill" = { to = "out length(n)", n = "inout" }'

    def fill(to, n):
        to[:], n[0] = b"abcd", n[0] - 2

    assert with_spec(tmp_path, header, spec, source).pull(fill) == ord("c")
