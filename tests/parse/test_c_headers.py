"""Headers with no spec, from the system and of our own, with real calls."""

import ctypes
import os
import zlib

import pytest

from ..abi import Check
from ..support import bind, generate, load, report, run, write


@pytest.mark.skipif(not os.path.exists("/usr/include/zlib.h"), reason="zlib.h is not installed")
def test_zlib(tmp_path):
    z = generate(tmp_path, "zlib.h", "--library", "libz.so.1")
    raw, data, out = z.raw, b"bindings " * 100, bytearray(200)
    assert Check(raw, "zlib.h", [], ["zlib.h"]).faults == []
    assert raw.crc32(0, data, len(data)) == zlib.crc32(data)
    # Python may bring a zlib of its own, which is then the one that is loaded.
    assert z.zlib_version() == zlib.ZLIB_RUNTIME_VERSION
    assert raw.ZLIB_VERSION.startswith(f"{raw.ZLIB_VER_MAJOR}.{raw.ZLIB_VER_MINOR}")
    stream = raw.z_stream(next_in=bytes(data), avail_in=len(data), next_out=out, avail_out=len(out))
    assert raw.deflateInit_(stream, 9, raw.ZLIB_VERSION, stream.SIZEOF) == raw.Z_OK
    assert (
        raw.deflate(stream, raw.Z_FINISH) == raw.Z_STREAM_END and raw.deflateEnd(stream) == raw.Z_OK
    )
    assert zlib.decompress(out[: stream.total_out]) == data


def test_the_c_library(tmp_path):
    raw = generate(tmp_path, "stdlib.h", "stdio.h", "time.h", "--library", "libc.so.6").raw
    text, numbers = ctypes.create_string_buffer(64), (ctypes.c_int * 3)(3, 1, 2)
    raw.snprintf(text, 64, "%d %ld %.1f %s", -1, 1 << 40, 2.5, "é")
    assert text.value.decode() == "-1 1099511627776 2.5 é"
    raw.qsort(
        numbers,
        3,
        4,
        lambda a, b: ctypes.c_int.from_address(a).value - ctypes.c_int.from_address(b).value,
    )
    assert list(numbers) == [1, 2, 3] and raw.ldiv(-7, 2) == raw.ldiv_t(-3, -1)
    assert raw.strtold("0.25", None) == 0.25
    assert raw.gmtime(ctypes.c_long(86400 * 365)).contents.tm_year == 71


def test_what_cannot_be_passed_is_skipped_with_a_reason(tmp_path):
    package = bind(
        tmp_path,
        """
        typedef struct __attribute__((packed)) { char a; double b; } packed_t;
        typedef struct { _Alignas(32) int a; } aligned_t;
        typedef float eight_t __attribute__((vector_size(32)));
        packed_t packed(packed_t); void aligned(aligned_t);
        eight_t vector(eight_t); __int128 wide(void);
        static inline int inlined(void) { return 1; } static int variable;
        """,
    )
    for name in ("packed", "aligned", "vector", "wide", "inlined", "variable"):
        assert not hasattr(package.raw, name) and f"| `{name}` | " in report(package)


def test_a_pointer_is_never_guessed(tmp_path):
    header = "int sum(const int *items, int n); int twice(int x); int Twice(int x);"
    package = bind(tmp_path, header, "int twice(int x) { return 2 * x; }")
    assert (
        package.twice(4) == 8
        and not hasattr(package, "sum_")
        and package.raw.sum
        and package.raw.Twice
    )
    assert "the role of const int *items is not known" in report(package)
    assert "its name, twice, is taken by twice" in report(package)
    with pytest.raises(package.LibraryError, match="has no function sum"):
        package.raw.sum(None, 0)


def test_handles_are_discovered_without_a_spec(tmp_path):
    header = """
        typedef struct box box;
        box *box_create(int); void box_destroy(box *); int box_get(const box *);
    """
    source = """
        #include <stdlib.h>
        struct box { int n; };
        box *box_create(int n) { box *b = malloc(sizeof *b); b->n = n; return b; }
        void box_destroy(box *b) { free(b); }
        int box_get(const box *b) { return b->n; }
    """
    with bind(tmp_path, header, source).Box(5) as box:
        assert box.get() == 5
    assert box.closed


def test_text_stays_text(tmp_path):
    nasty = "\"\"\"'''\n\\ {{ 1 + 1 }} {% raw %} \n\n\ndef f(): raise SystemExit"
    escaped = nasty.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    folder = tmp_path / 'a "b" é\'$(x)'
    header = write(
        folder / '{{x}} "ü".h', f'#define NASTY "{escaped}"\n#define __name__ 1\nint a$b(void);\n'
    )
    assert (
        run("generate", header, "--name", "nasty", "--library", folder / 'lib"\n.so', "-o", folder)[
            0
        ]
        == 0
    )
    package = load(folder, "nasty")
    assert package.NASTY == package.raw.NASTY == nasty and package.raw.__name__ == "nasty.raw"
    assert package._library.file == str(folder / 'lib"\n.so') and "a$b" in report(package)


def test_only_and_defines(tmp_path):
    write(
        tmp_path / "inc/a.h",
        "typedef struct { int x; } needed_t; typedef int spare_t; int from_a(void);",
    )
    write(tmp_path / "inc/b.h", "#if LEVEL > 1\nvoid from_b(needed_t *);\n#endif\n")
    umbrella = write(tmp_path / "all.h", "#include <stdio.h>\n#include <a.h>\n#include <b.h>\n")
    whole = generate(tmp_path, umbrella, "-I", tmp_path / "inc").raw
    narrow = generate(
        tmp_path, umbrella, "-I", tmp_path / "inc", "-D", "LEVEL=2", "--only", "b.*"
    ).raw
    assert set(whole.__all__) == {"needed_t", "spare_t", "from_a"}
    assert set(narrow.__all__) == {"needed_t", "from_b"}


def test_nor_is_a_length_or_an_owner_guessed(tmp_path):
    header = """
        #include <stdint.h>
        typedef struct w w; typedef struct { int x; } point;
        w *w_create(void); w *w_clone(w *); void w_destroy(w *);
        void w_free(w *); void w_destroy_children(w *); int total(const point *all, int how_many);
    """
    package = bind(tmp_path, header)
    assert {"w_create", "w_destroy"} == {
        name for name in dir(package) if name.startswith(("w_", "tot"))
    }
    assert "| `stdint.h` | a system header" in report(package)


def test_rare_spellings(tmp_path):
    header = """
        typedef int __attribute__((ms_abi)) windows_t(int, int);
        windows_t windows;
        struct __attribute__((scalar_storage_order("big-endian"))) big { int a; };
        struct old { int n; int _abstract_; int rest[0]; };
        #pragma redefine_extname before after
        int before(void);
        inline int twice(int x) { return 2 * x; }
        extern int twice(int);
    """
    package = bind(tmp_path, header, "int after(void) { return 5; }")
    assert (package.before(), package.twice(4), package.Big.SIZEOF) == (5, 8, 4)
    assert not hasattr(package.raw, "windows") and not hasattr(package.Big, "a")
    assert "`windows`" in report(package) and "the fields of struct big" in report(package)
    assert len(package.Old.from_buffer(bytearray(20)).rest) == 3
