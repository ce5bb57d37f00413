"""`cubindgen init`, and the example specs that began with it."""

import gzip
import os
import re
import sqlite3
import tomllib
import zlib

import pytest

from ..support import ROOT, compile_library, generate, run, write

HEADER = r"""
#include <stddef.h>
typedef enum { GEO_OK, GEO_BAD } geo_status;
typedef struct geo_map geo_map;
typedef struct geo_pin geo_pin;
geo_status geo_map_create(geo_map **map);
void geo_map_destroy(geo_map *map);
void geo_pin_drop(geo_pin *pin);
__attribute__((malloc, malloc(geo_pin_drop))) geo_pin *geo_pin_new(void);
/** @param[in] map it
 *  @param[out] width in cells
 *  \param[in,out] zoom old and new */
geo_status geo_size(geo_map *map, int *width, double *zoom);
/// @param[out] cells an array
geo_status geo_cells(geo_map *map, int *cells);
/// @param[out] row where to put it
geo_status geo_row(int *row, size_t n);
__attribute__((access(read_only, 1, 2))) int geo_sum(const int *items, int n);
__attribute__((access(write_only, 1, 2))) void geo_fill(void *to, size_t n);
__attribute__((nonnull(1))) int geo_same(const char *a, const char *b);
__attribute__((malloc)) char *geo_name(void);
/// @param[out] image the samples
geo_status geo_draw(float *image, int w, int h);
/// @param[out] place three floats
geo_status geo_where(float *place);
/** @param[out] a it */ geo_status geo_first(int *a);
geo_status geo_next(int *a);
int geoSum(void);
int geo_unknown(float *what);
"""
SOURCE = """
#include <stdlib.h>
#include <string.h>
geo_status geo_map_create(geo_map **map) { *map = malloc(1); return 0; }
void geo_map_destroy(geo_map *map) { free(map); }
geo_status geo_size(geo_map *map, int *width, double *zoom) { *width = 3; return !(*zoom *= 2); }
int geo_sum(const int *items, int n) { return n ? *items + geo_sum(items + 1, n - 1) : 0; }
void geo_fill(void *to, size_t n) { memset(to, 1, n); }
int geo_same(const char *a, const char *b) { return !b; }
int geo_unknown(float *what) { return *what; }
"""


@pytest.fixture
def draft(tmp_path):
    header = write(tmp_path / "my headers/geo.h", HEADER)
    library = compile_library(SOURCE, tmp_path / "libgeo.so", "-include", header)
    assert run("init", header, "--library", library, "-o", tmp_path / "specs")[0] == 0
    return tmp_path / "specs/geo.toml"


def test_only_what_is_stated_is_on(draft):
    spec = tomllib.loads(draft.read_text())
    assert (spec["names"]["prefixes"], spec["status"]) == (["geo_", "GEO_"], {"type": "geo_status"})
    assert spec["handles"] == {
        "geo_map": {"destroy": "geo_map_destroy"},
        "geo_pin": {"destroy": "geo_pin_drop"},
    }
    assert spec["functions"] == {
        "geo_pin_new": {"return": "owned(geo_pin_drop)"},
        "geo_size": {"width": "out", "zoom": "inout"},
        "geo_sum": {"items": "length(n)"},
        "geo_fill": {"to": "out length(n)"},
        "geo_same": {"b": "+optional"},
        "geo_first": {"a": "out"},
    }
    open_ = re.findall(r"^# (geo_\w+\.\w+) = ", draft.read_text(), re.MULTILINE)
    assert open_ == [
        *("geo_cells.cells", "geo_row.row", "geo_name.return", "geo_draw.image", "geo_where.place"),
        *("geo_next.a", "geo_unknown.what"),
    ]
    assert '# int geo_unknown(float *what)\n# geo_unknown.what = ""\n' in draft.read_text()


def test_it_generates_as_it_is_and_when_filled_in(draft, tmp_path):
    geo = generate(tmp_path, draft, "--strict").geo
    assert (geo.Map().size(1.5), geo.sum_([1, 2]), geo.fill(2)) == ((3, 3.0), 3, b"\1\1")
    assert geo.same("a", None) == 1 and not hasattr(geo, "unknown")
    write(draft, draft.read_text().replace('# geo_unknown.what = ""', 'geo_unknown.what = "in"'))
    assert generate(tmp_path, draft, "--strict").geo.unknown(4.0) == 4


def test_nothing_is_overwritten(draft, tmp_path):
    write(draft, "mine")
    status, printed = run("init", tmp_path / "my headers/geo.h", "-o", draft)
    assert (status, draft.read_text()) == (2, "mine") and "overwrites nothing" in printed
    assert run("init", write(tmp_path / "bad.h", "int f(;"), "-o", tmp_path)[0] == 2
    assert not (tmp_path / "bad.toml").exists()


@pytest.mark.parametrize("header", ["sqlite3.h", "zlib.h", "stdio.h", "pthread.h", "signal.h"])
def test_drafts_of_real_headers_generate(tmp_path, header):
    if not os.path.exists(f"/usr/include/{header}"):
        pytest.skip(f"needs {header}")
    assert run("init", header, "--name", "it", "-o", tmp_path)[0] == 0
    assert len(generate(tmp_path, tmp_path / "it.toml").it.raw.__all__) > 50


def example(folder, name):
    if not os.path.exists(f"/usr/include/{name}.h"):
        pytest.skip(f"needs {name}.h")
    return getattr(generate(folder, ROOT / f"examples/specs/{name}.toml", "--strict"), name)


BLOB = b"\0a\0\0\xff" * 50


def test_sqlite3_against_pythons_own(tmp_path):
    sql, path, rows = example(tmp_path, "sqlite3"), tmp_path / "é.db", []
    with sql.Database(path) as db:
        db.exec("create table t (name, data)")
        with db.prepare_v2("insert into t values (?, ?)") as insert:
            insert.bind_text(1, "n\0ü")
            insert.bind_blob(2, bytearray(BLOB))
            assert insert.step() == sql.DONE
        with sqlite3.connect(path) as theirs:
            assert theirs.execute("select * from t").fetchall() == [("n\0ü", BLOB)]
            theirs.execute("insert into t values (null, ?)", [BLOB[::-1]])
        db.create_function(
            "flip", 1, sql.UTF8, lambda at, values: at.result_blob(values[0].blob()[::-1])
        )
        query = db.prepare_v2("select name, flip(data) from t")
        while query.step() == sql.ROW:
            rows.append((query.column_text(0), query.column_blob(1)))
        assert rows == [("n\0ü", BLOB[::-1]), (None, BLOB)]
        db.exec("select length(data) n, null x from t", lambda _, *row: rows.append(row) or 0)
        assert rows[2:] == [(["250", None], ["n", "x"])] * 2
        with pytest.raises(sql.Error, match="no such table: absent"):
            db.exec("select * from absent")
    assert query.closed
    with pytest.raises(sql.Error, match="unable to open"):
        sql.Database(tmp_path / "no/such.db")


def test_zlib_against_pythons_own(tmp_path):
    z, path = example(tmp_path, "zlib"), tmp_path / "it.gz"
    assert zlib.decompress(z.compress(BLOB)) == z.uncompress(999, zlib.compress(BLOB)) == BLOB
    assert z.crc32(0, BLOB) == zlib.crc32(BLOB)
    with pytest.raises(z.Error, match="buffer error"):
        z.uncompress(9, zlib.compress(BLOB))
    stream = z.raw.z_stream(BLOB, len(BLOB), next_out=(out := bytearray(99)), avail_out=99)
    z.deflate_init(stream, 9)
    assert z.deflate(stream, z.FINISH) == z.STREAM_END
    z.deflate_end(stream)
    assert zlib.decompress(out[: stream.total_out]) == BLOB
    with z.GzFile(path, "wb") as file:
        file.gzwrite(BLOB)
    assert gzip.decompress(path.read_bytes()) == z.GzFile(path, "rb").gzread(999) == BLOB
    with pytest.raises(FileNotFoundError):
        z.GzFile(tmp_path / "absent.gz", "rb")


def drafted(folder, *arguments):
    status, printed = run("init", *arguments, "-o", folder / "draft.toml")
    assert status == 0, printed
    return tomllib.loads((folder / "draft.toml").read_text())


def test_a_draft_judges_by_the_headers_that_were_named(tmp_path):
    others = "".join(f"base_error base_{i}(void);" for i in range(9))
    write(tmp_path / "pix_base.h", f"typedef enum {{ BASE_OK, BASE_BAD }} base_error; {others}")
    own = '#include "pix_base.h"\ntypedef enum { PIX_OK, PIX_BAD } pix_status;'
    first = write(tmp_path / "pix.h", own + "pix_status pix_open(int);")
    second = write(tmp_path / "more.h", "pix_status pix_close(int);")
    spec = drafted(tmp_path, first, second)
    assert (spec["status"], spec["names"]["prefixes"]) == ({"type": "pix_status"}, ["pix_", "PIX_"])
    assert generate(tmp_path, tmp_path / "draft.toml").draft.close


def test_a_draft_of_a_library_on_top_of_cuda(tmp_path):
    header = """
        #include <cuda.h>
        typedef enum { CU_FILE_SUCCESS, CU_FILE_BAD } CUfileOpError;
        typedef struct { CUfileOpError err; CUresult cu_err; } CUfileError_t;
        CUfileError_t cuFileRead(CUstream stream); CUfileError_t cuFileWrite(CUstream stream);
    """
    spec = drafted(tmp_path, write(tmp_path / "cufile.h", header))
    assert spec["status"] == {"type": "CUfileError_t", "field": "err"}
    assert spec["names"]["prefixes"] == ["cuFile", "CUfile", "CU_FILE_"]
    assert not hasattr(generate(tmp_path, tmp_path / "draft.toml").draft.raw, "cuInit")


def test_a_draft_leaves_out_cudas_headers_from_the_same_folder(tmp_path):
    write(tmp_path / "cuda_runtime.h", "int cudaFree(void *p);")
    write(tmp_path / "cuda_types.h", "enum { CUDA_ANY };")
    write(tmp_path / "jpeg_types.h", "enum { JPEG_GRAY };")
    includes = (f"#include <{e}.h>\n" for e in ("cuda_runtime", "cuda_types", "jpeg_types"))
    header = write(tmp_path / "jpeg.h", "".join(includes) + "int jpegFree(int *p);")
    assert run("init", header, "-I", tmp_path, "-o", tmp_path)[0] == 0
    text = (tmp_path / "jpeg.toml").read_text()
    assert tomllib.loads(text)["only"] == ["jpeg.h", "jpeg_types.h"] and "cudaFree" not in text


def test_a_large_draft_generates(tmp_path):
    name = "img_filter_rows_of_interleaved_pixels" * 6
    text = "".join(f"int {name}_{i}(const float *source, float *target);" for i in range(1600))
    drafted(tmp_path, write(tmp_path / "img.h", text))
    assert (tmp_path / "draft.toml").stat().st_size > 1 << 20
    assert generate(tmp_path, tmp_path / "draft.toml").draft.raw


@pytest.mark.parametrize("only", ["lib", "lib/", "lib/*.h", "{}/system/lib"])
def test_only_names_a_folder(tmp_path, monkeypatch, only):
    write(tmp_path / "system/lib/part.h", "int part(void);")
    write(tmp_path / "system/other.h", "int other(void);")
    write(tmp_path / "system/lib/all.h", "#include <other.h>\n#include <lib/part.h>")
    monkeypatch.setenv("C_INCLUDE_PATH", str(tmp_path / "system"))
    raw = generate(tmp_path, "lib/all.h", "--only", only.format(tmp_path)).raw
    assert hasattr(raw, "part") and not hasattr(raw, "other")


@pytest.mark.parametrize(
    "functions, line",
    [
        ("stats a(void); stats b(void); code c(void);", '\ntype = "code"'),
        ("#define IT_OK 0\nint a(void); int b(void); code c(void);", '\n# type = "int"'),
    ],
)
def test_the_status_is_what_most_likely_tells_of_failure(tmp_path, functions, line):
    types = "typedef enum { CODE_OK, CODE_BAD } code; typedef struct { code last; } stats;\n"
    assert (
        run("init", write(tmp_path / "it.h", types + functions), "-o", tmp_path / "it.toml")[0] == 0
    )
    assert line in (tmp_path / "it.toml").read_text()
