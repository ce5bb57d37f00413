"""Habits of real C libraries that need a spec's words in combination."""

import gc
import weakref

import numpy as np
import pytest

from ..support import run, with_spec, write


def test_an_option_that_c_writes_to(tmp_path):
    header = "typedef enum { TEXT, PAIR } option; int put(option which, ...);"
    source = """
        #include <stdarg.h>
        int put(option which, ...) {
            va_list rest; va_start(rest, which);
            return ++*va_arg(rest, char *);
        }
    """
    spec = """
        attributes.option = { TEXT = "char[4]", PAIR = "int[2]" }
        functions.put."..." = "attribute(which)"
    """
    it = with_spec(tmp_path, header, spec, source)
    text, pair = bytearray(4), np.array([5, 6], "int32")
    assert [it.put(0, text), it.put(1, pair), it.put(1, [1, 2])] == [1, 6, 2]
    assert (text[0], pair[0]) == (1, 6)
    for wrong in (pair[:1], np.ones(2, "float32")):
        with pytest.raises(ValueError):
            it.put(1, wrong)


def test_a_count_beyond_the_capacity(tmp_path):
    header = "void name(char *to, long *n);"
    source = "void name(char *to, long *n) { if (*n > 2) *to = 'a'; *n = 3; }"
    it = with_spec(tmp_path, header, 'functions.name.to = "out length(n) count(n)"', source)
    assert it.name(9) == b"a\0\0"
    with pytest.raises(Exception, match="gave 3, which is no count for its capacity of 2"):
        it.name(2)


def test_a_pointer_that_fails_as_minus_one(tmp_path):
    source = "#include <errno.h>\nvoid *place(long at) { errno = EBADF; return (void *)at; }"
    it = with_spec(
        tmp_path, "void *place(long);", 'functions.place.return = "address errno"', source
    )
    assert it.place(8) == 8
    for failing in (0, -1):
        with pytest.raises(OSError, match="Bad file descriptor"):
            it.place(failing)


def test_a_list_of_strings(tmp_path):
    source = (
        'const char **names(int *n) { static const char *all[] = {"a", 0}; *n = 2; return all; }'
    )
    spec = 'functions.names.return = "text copied(n)"'
    assert with_spec(tmp_path, "const char **names(int *n);", spec, source).names() == ["a", None]


def test_a_complete_record_as_a_handle(tmp_path):
    spec = """
        header = "<stdio.h>"
        library.file = "libc.so.6"
        allow = ["fopen fclose fputs"]
        handles.FILE = { create = "fopen", destroy = "fclose" }
    """
    it = with_spec(tmp_path, "", spec)
    with it.FileHandle(str(tmp_path / "note"), "w") as file:
        it.fputs("written", file)
    assert (tmp_path / "note").read_text() == "written"


def test_a_result_that_keeps_what_its_source_kept(tmp_path):
    header = """
        typedef struct box box;
        box *box_create(void); void box_destroy(box *); box *box_copy(box *source, int fail);
        void box_watch(box *it, void (*watcher)(void));
    """
    source = """
        #include <stdlib.h>
        box *box_create(void) { return malloc(1); } void box_destroy(box *b) { free(b); }
        box *box_copy(box *b, int fail) { return fail ? 0 : malloc(1); }
        void box_watch(box *b, void (*watcher)(void)) {}
    """
    spec = """
        functions.box_watch.watcher = "callback keep(it)"
        functions.box_copy = { source = "share(result)", return = "owned" }
    """
    it = with_spec(tmp_path, header, spec, source)
    with it.Box() as box:
        it.box_watch(box, watcher := lambda: None)
        copy, alive = it.box_copy(box, 0), weakref.ref(watcher)
        assert it.box_copy(box, 1) is None
    del watcher
    gc.collect()
    assert alive() is not None
    copy.close()
    gc.collect()
    assert alive() is None


BOX_BASE = """
from .. import Object

class Sized(Object):
    size = property(lambda self: self.get_size())
"""


@pytest.mark.parametrize("question", ["box_get_size(it)", "it.size"])
def test_a_setting_is_asked_once_after_each_change(tmp_path, question):
    header = """
        typedef struct box box; box *box_create(void); void box_destroy(box *);
        void box_set_size(box *it, int size); int box_get_size(box *it); int asked(void);
        int box_use(box *it, int size);
    """
    source = """
        static int size, times;
        box *box_create(void) { return (box *)&size; } void box_destroy(box *b) {}
        void box_set_size(box *b, int n) { size = n; }
        int box_get_size(box *b) { times++; return size; }
        int asked(void) { return times; } int box_use(box *b, int n) { return n; }
    """
    write(tmp_path / "bases.py", BOX_BASE)
    spec = f'functions.box_use.size = "fixed(setting({question}))"\n'
    spec += 'handles.box.base = "bases.Sized"'
    box = (it := with_spec(tmp_path, header, spec, source)).Box()
    for size in (1, 2):
        it.box_set_size(box, size)
        assert (box.use(), box.use(), it.asked()) == (size, size, size)
    for size in (3, 4):
        it.raw.box_set_size(box, size)
        assert box.use() == size


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ('functions.fill.to = "host span(n)"', "say `unit(4)` or `unit(1)`"),
        ('functions.fill.to = "host holds(setting(n))"', "`setting` needs a call"),
        ('shim = ["fill"]', "fill needs none"),
        ('handles.box.host = ["count"]', "count creates no box"),
        ('functions.count.it = "keep(result)"', "`keep(result)` has no effect"),
    ],
)
def test_faults(tmp_path, spec, complaint):
    header = "typedef struct box box; void fill(float *to, int n); int count(box *it);"
    write(tmp_path / "it.h", header)
    path = write(tmp_path / "it.toml", f"format = 1\n{spec}")
    status, printed = run("generate", path, "--strict", "-o", tmp_path)
    assert status == 2 and complaint in printed
