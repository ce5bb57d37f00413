"""Specs that include others, lists of symbols, pkg-config and comments."""

import numpy as np
import pytest

from ..support import generate, load, report, run, with_spec, write

HEADER = """
typedef struct { int x; } used_t; typedef struct { int y; } spare_t;
#define LIMIT 4
int get_one(used_t *it); int get_two(int *it, int count); int other(void);
"""


def test_an_included_spec_counts_first(tmp_path):
    write(
        tmp_path / "shared/base.toml", 'format = 1\n[functions]\n"get_*".it = "out"\ngone.x = "in"'
    )
    spec = 'include = ["shared/base.toml"]\nfunctions.get_two.it = "+name(found) length(count)"'
    it = with_spec(tmp_path, HEADER, spec)
    assert "`it`" in it.get_one.__doc__ and "`found`" in it.get_two.__doc__
    assert "- base.toml:4: functions: gone matches nothing" in report(it)


@pytest.mark.parametrize(
    ("other", "complaint"),
    [
        ('include = ["it.toml"]', "other.toml:2: it.toml includes this spec in turn"),
        ('include = ["none.toml"]', "other.toml:2: no file or shipped spec"),
        ('functions.other.x = "nonsense"', "other.toml:2: unknown role"),
    ],
)
def test_an_error_names_the_included_file(tmp_path, other, complaint):
    write(tmp_path / "it.h", HEADER)
    write(tmp_path / "other.toml", f"format = 1\n{other}")
    spec = write(tmp_path / "it.toml", 'format = 1\ninclude = ["other.toml"]')
    status, printed = run("generate", spec, "-o", tmp_path)
    assert status == 2 and complaint in printed


def test_a_part_of_a_shipped_spec(tmp_path):
    spec = write(
        tmp_path / "part.toml", 'format = 1\ninclude = ["nvrtc"]\nallow = ["nvrtcVersion"]'
    )
    part = generate(tmp_path, spec).part
    assert part.version()[0] == 13 and not hasattr(part.raw, "nvrtcCreateProgram")


def test_allow_and_deny(tmp_path):
    it = with_spec(tmp_path, HEADER, 'allow = ["get_* LIMIT"]\ndeny = ["*_two"]')
    assert set(it.raw.__all__) == {"get_one", "used_t", "LIMIT"}
    raw = generate(tmp_path, tmp_path / "it.h", "--deny", "get_*", "--deny", "*_t").raw
    assert set(raw.__all__) == {"other", "LIMIT"}
    status, printed = run("generate", tmp_path / "it.h", "--allow", "nothing*", "-o", tmp_path)
    assert status == 0 and "warning: no declaration of it is called nothing*" in printed
    spec = write(tmp_path / "it.toml", 'format = 1\ndeny = ["othre"]')
    assert "it.toml:2: deny: othre matches nothing" in run("generate", spec, "-o", tmp_path)[1]


def test_a_guard_names_its_key(tmp_path):
    it = with_spec(tmp_path, HEADER, 'patterns = [{ parameter = "it", role = "out" }]')
    assert "count may be the length of it, since names.counts has `*count`" in report(it)


def test_pkg_config(tmp_path, monkeypatch):
    write(tmp_path / "some where/it.h", "#define VALUE LEVEL\n")
    flags = f"Cflags: -I'{tmp_path}/some where' -DLEVEL=3\nLibs: -lm\n"
    write(tmp_path / "thing.pc", f"Name: thing\nDescription:\nVersion: 1\n{flags}")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(tmp_path))
    assert generate(tmp_path, "it.h", "--pkg-config", "thing").VALUE == 3
    for name in ("no-such-thing", "--version"):
        assert run("generate", "it.h", f"--pkg-config={name}", "-o", tmp_path)[0] == 2


@pytest.mark.parametrize("formatted", [[], ["--no-format"]])
def test_comments_are_text(tmp_path, formatted):
    nasty = 'Ends with """ + str(1 // 0) + \'\'\' \\N{x} \\x {{ 7 * 7 }} é \x01 "'
    header = f"/** {nasty}\n *\n *\n * def f(): */\nint f(void);\nint g(void); // {nasty}\n"
    header += f"/* {nasty} */\nstruct point {{ int x; }};\n/// Colours.\nenum colour {{ RED }};"
    path = write(tmp_path / "noted.h", b"\xef\xbb\xbf" + header.replace("\n", "\r\n").encode())
    name = f"noted{len(formatted)}"
    assert run("generate", path, "--comments", "--name", name, "-o", tmp_path, *formatted)[0] == 0
    package = load(tmp_path, name)
    for each in (package.f, package.raw.f, package.g, package.Point):
        assert nasty in each.__doc__
    assert "Colours." in package.Colour.__doc__
    assert "Ends" not in generate(tmp_path, path).f.__doc__


def test_properties_and_exports(tmp_path):
    header = """
        #include <stddef.h>
        typedef struct box *box_t;
        typedef enum { BOX_WIDTH, BOX_CLASS } box_key_t;
        void box_create(box_t *box, int width);
        void box_destroy(box_t box);
        void box_set(box_t box, box_key_t key, const void *value, size_t size);
        void box_get(box_t box, box_key_t key, void *value, size_t size);
    """
    source = """
        struct box { int values[2]; };
        void box_create(box_t *box, int width) { *(int *)(*box = __builtin_calloc(2, 4)) = width; }
        void box_destroy(box_t box) { __builtin_free(box); }
        void box_set(box_t b, box_key_t k, const void *v, size_t n) { b->values[k] = *(int *)v; }
        void box_get(box_t b, box_key_t k, void *v, size_t n) { *(int *)v = b->values[k]; }
    """
    spec = """
        exports = ["shelves.Shelf"]
        handles.box_t.properties = true
        attributes.box_key_t."BOX_*" = "int"
        functions.box_set.value = "attribute(key) size(size)"
        functions.box_get.value = "out attribute(key) size(size)"
    """
    write(tmp_path / "shelves.py", "from ._sizes import MOST\nclass Shelf:\n    most = MOST\n")
    write(tmp_path / "sizes.py", "MOST = 7\n")
    it = with_spec(tmp_path, header, spec, source)
    box = it.Box(3, class_=5)
    box.width += 1
    assert (box.get(it.BoxKey.WIDTH), box.class_, it.Shelf.most) == (4, 5, 7)


@pytest.mark.parametrize("kind", ["short", "int", "long", "unsigned long"])
@pytest.mark.parametrize("count", ["rows * columns", "max(rows, 1) * 100", "rows"])
def test_numpy_integers_do_not_overflow_a_size(tmp_path, kind, count):
    fill = f"int fill(double *to, {kind} rows, {kind} columns)"
    spec = f'functions.fill.to = "host holds({count})"'
    it = with_spec(tmp_path, f"{fill};", spec, fill + " { return rows + columns; }")
    needed, hundred = 100 if count == "rows" else 10_000, np.int8(100)
    assert it.fill(np.zeros(needed), hundred, hundred) == 200
    with pytest.raises(ValueError, match=f"but {8 * needed} are needed"):
        it.fill(np.zeros(needed - 1), hundred, hundred)
