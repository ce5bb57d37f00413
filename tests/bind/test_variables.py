"""Exported variables, and the symbols that a library lacks."""

import ctypes
import itertools
import threading

import pytest

from ..support import bind, generate, report, run, with_spec

HEADER = """
typedef struct { int x, y; } point;
typedef void (*free_fn)(void *);
extern int level;
extern const double ratio;
extern const char version[], *greeting;
extern short table[3];
extern point origin;
extern free_fn release;
extern __thread int own;
extern int freed, absent;
#define depth level
int total(void);
char *copy_greeting(void);
void unwritten(void);
"""
SOURCE = """
#include <stdlib.h>
#include <string.h>
static void count(void *block) { free(block), freed++; }
int level = 3, freed; const double ratio = 0.5; const char version[] = "1.2", *greeting = "hello";
short table[3] = {1, 2, 3}; point origin = {4, 5}; free_fn release = count; __thread int own;
int total(void) { return level + table[2] + origin.y; }
char *copy_greeting(void) { return strdup(greeting); }
"""


@pytest.fixture
def it(tmp_path):
    return with_spec(
        tmp_path, HEADER, 'functions.copy_greeting.return = "text owned(release)"', SOURCE
    )


def test_each_is_the_librarys_own_storage(it):
    raw = it.raw
    assert (raw.level.value, raw.ratio.value, raw.version.value) == (3, 0.5, b"1.2")
    assert (raw.greeting.value, raw.table, raw.origin) == (b"hello", [1, 2, 3], it.Point(4, 5))
    assert isinstance(raw.level, ctypes.c_int)
    raw.depth.value, raw.table[2], raw.origin.y = 100, 20, 3
    assert raw.total() == 123


def test_an_assignment_reaches_the_library(it):
    raw, seen = it.raw, []
    raw.level, raw.table, raw.origin, raw.greeting = 1, [0, 0, 2], (0, 3), "é" * 300
    assert (raw.total(), it.copy_greeting(), raw.freed.value) == (6, "é" * 300, 1)
    raw.release = seen.append
    it.copy_greeting()
    assert len(seen) == 1
    with pytest.raises(OverflowError):
        raw.level = 1 << 40
    for target, name in ((raw, "ratio"), (raw.ratio, "value")):
        with pytest.raises(AttributeError, match="ratio is const"):
            setattr(target, name, 1.0)


def test_each_thread_has_its_own(it):
    it.raw.own, seen = 5, []
    (other := threading.Thread(target=lambda: seen.append(it.raw.own.value))).start()
    other.join()
    assert (seen, it.raw.own.value) == ([0], 5)


def test_the_programs_copy_is_the_one_in_use(tmp_path, monkeypatch):
    raw = generate(tmp_path, "unistd.h", "-D_GNU_SOURCE", "--library", "libc.so.6").raw
    monkeypatch.setenv("SOME_MARK", "1")
    entries = (ctypes.cast(raw.environ[n], ctypes.c_char_p).value for n in itertools.count())
    assert b"SOME_MARK=1" in itertools.takewhile(bool, entries)


def test_what_the_library_lacks(it, tmp_path):
    assert report(it).endswith("not in the library\n\n- `unwritten`\n- `absent`\n")
    assert not hasattr(it.raw, "absent") and "absent" in dir(it.raw)
    with pytest.raises(Exception, match="has no variable absent"):
        it.raw.absent  # noqa: B018
    assert "level" not in it.raw.__all__
    assert (
        "level, a variable of the type int32"
        in run("explain", "level", "--package", tmp_path / it.__name__.partition(".")[0])[1]
    )


def test_nothing_is_said_of_a_library_that_is_not_at_hand(tmp_path):
    assert "not in the library" not in report(bind(tmp_path, HEADER))


def test_what_is_written_to_a_pointer_stays(it):
    it.raw.greeting.value = b"abc" * int("200")
    others = [b"z" * int("600") for _ in range(50)]
    assert it.copy_greeting() == "abc" * 200 and others


def test_a_complex_one(tmp_path):
    header = "extern double _Complex gain; double part(void);"
    it = bind(tmp_path, header, "double _Complex gain = 1; double part() { return __imag__ gain; }")
    it.raw.gain.value += 2j
    assert (it.raw.gain.value, it.part()) == (1 + 2j, 2)
