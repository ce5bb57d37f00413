import json

import pytest

from ..support import INCLUDES, generate, report, run, write

OLD = """
#define IT_VERSION 1
#define IT_LIMIT 8
#define IT_GONE 1
typedef enum { IT_MODE_A, IT_MODE_B, IT_MODE_COUNT } it_mode;
typedef struct { int a; int b; int reserved[2]; } it_box;
int it_keep(int x); int it_drop(void); int it_widen(int x); int it_fade(void); int it_move(int x);
"""


@pytest.fixture
def diff(tmp_path):
    def diff(new, *options):
        for side, text in (("old", OLD), ("new", new)):
            assert (
                run(
                    "generate",
                    write(tmp_path / side / "it.h", text),
                    "-o",
                    tmp_path / side,
                    "--no-format",
                )[0]
                == 0
            )
        return run("diff", tmp_path / "old/it", tmp_path / "new/it", *options)

    return diff


def test_no_change(diff):
    assert diff(OLD) == (0, "0 changes, of which 0 break callers\n")


@pytest.mark.parametrize(
    "old, new, line, status",
    [
        ("int it_drop(void);", "", "BREAKS removed function it_drop", 1),
        (
            "int it_drop(void);",
            "int it_drop(void); int it_new(void);",
            "added function it_new: Pythonic, as new",
            0,
        ),
        (
            "it_widen(int",
            "it_widen(long",
            "BREAKS changed function it_widen: int it_widen(int x) -> int it_widen(long x)",
            1,
        ),
        (
            "it_keep(int x)",
            "it_keep(int y)",
            "BREAKS changed python keep: (x: int) -> int => (y: int) -> int",
            1,
        ),
        (
            "it_fade(void)",
            "it_fade(void) __attribute__((deprecated))",
            "deprecated function it_fade",
            0,
        ),
        (
            "int it_move(",
            "\n#define it_move it_move_v2\nint it_move(",
            "added function it_move_v2: Pythonic, as move",
            0,
        ),
        ("IT_MODE_B,", "IT_MODE_B, IT_MODE_C,", "changed enumerator IT_MODE_COUNT: 2 -> 3", 0),
        ("IT_MODE_B,", "IT_MODE_B = 5,", "BREAKS changed enumerator IT_MODE_B: 1 -> 5", 1),
        ("IT_VERSION 1", "IT_VERSION 2", "changed constant IT_VERSION: 1 -> 2", 0),
        ("IT_LIMIT 8", "IT_LIMIT 9", "BREAKS changed constant IT_LIMIT: 8 -> 9", 1),
        ("#define IT_GONE 1", "", "BREAKS removed constant IT_GONE", 1),
        ("int a; int b;", "int b; int a;", "BREAKS changed layout it_box: offset of a 0 -> 4", 1),
        ("reserved[2]", "reserved[3]", "BREAKS changed layout it_box: size 16 -> 20", 1),
        ("int a;", "_Alignas(16) int a;", "BREAKS changed layout it_box: alignment 4 -> 16", 1),
        (
            "int a; int b;",
            "short a, c; int b;",
            "BREAKS changed layout it_box: position of b among the fields",
            1,
        ),
        ("int reserved[2]", "int c; int reserved[1]", "changed layout it_box: field c added", 0),
    ],
)
def test_changes(diff, old, new, line, status):
    found, printed = diff(OLD.replace(old, new))
    assert found == status and line in [each.strip() for each in printed.splitlines()], printed


def test_what_the_spec_was_not_written_for(tmp_path):
    spec = """format = 1
        patterns = [{ parameter = "n", role = "out" }]
        tables.dtype = { F32 = "float32" }
        attributes.key = { KEY_A = "int" }
        functions.get.value = "out attribute(which)"
        functions.fill.p = "host bytes(itemsize(dtype[t]))"
    """
    old = """
        typedef enum { F32, %s TYPE_COUNT } type; typedef enum { KEY_A, %s } key;
        void get(key which, void *value); void fill(void *p, type t); void count(int *n); %s
    """
    added = "F64,", "KEY_B, KEY_OLD_A = KEY_A", "void total(int *n); void other(float *p);"
    for side, parts in (("old", ("",) * 3), ("new", added)):
        write(tmp_path / side / "it.h", old % parts)
        path = write(tmp_path / side / "it.toml", spec)
        assert run("generate", path, "--name", "x", "-o", path.parent, "--no-format")[0] == 0
    printed = run("diff", tmp_path / "old/x", tmp_path / "new/x")[1]
    for line in (
        "added function total: Pythonic, as total; by patterns alone: n = out\n",
        "added function other: in raw only, since ",
        "added enumerator F64: not in `[tables.dtype]`\n",
        "added enumerator KEY_B: not in `[attributes.key]`\n",
        "added enumerator KEY_OLD_A\n",
    ):
        assert line in printed
    text = (tmp_path / "new/x/it/REPORT.md").read_text()
    assert "| `F64` | not in" in text and "TYPE_COUNT" not in text


@pytest.mark.parametrize("entry", ["nonsense = 1", 'functions.f.n = "fixed(m)"', 'rename.f = "1"'])
def test_one_run_tells_the_errors_of_every_spec(tmp_path, entry):
    for name in "ab":
        write(tmp_path / f"{name}.h", "void f(int n);")
        write(tmp_path / f"{name}.toml", f"format = 1\n{entry}")
    status, printed = run("generate", *tmp_path.glob("*.toml"), "--name", "x", "-o", tmp_path)
    assert status == 2 and "a.toml:2: " in printed and "b.toml:2: " in printed


def test_json(diff):
    status, printed = diff(OLD.replace("IT_LIMIT 8", "IT_LIMIT 9"), "--json")
    change = {"library": "", "kind": "constant", "name": "IT_LIMIT", "change": "changed"}
    assert (status, json.loads(printed)) == (1, [change | {"detail": "8 -> 9", "breaks": True}])


@pytest.mark.parametrize(
    "text, message",
    [
        (None, "no api.json"),
        ("{", "not JSON"),
        ('{"format": 2}', "format 1"),
        ('{"format": 1}', "damaged"),
    ],
)
def test_damaged_records(tmp_path, text, message):
    if text:
        write(tmp_path / "api.json", text)
    status, printed = run("diff", tmp_path, tmp_path)
    assert status == 2 and message in printed


@pytest.mark.parametrize(
    "name",
    [
        "cudnnReduceTensor",
        "reduce_tensor",
        "cudnn.reduce_tensor",
        "cubind.cudnn.Handle.reduce_tensor",
    ],
)
def test_explain_takes_any_name(name):
    status, printed = run("explain", name)
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert status == 0 and lines[0].startswith(
        "C: cudnnStatus_t cudnnReduceTensor(cudnnHandle_t handle,"
    )
    assert lines[1].startswith("Python: cudnn.reduce_tensor(handle: Handle,")
    assert "alpha scale pattern parameter = alpha* beta*, type = const void *" in lines
    assert "indicesSizeInBytes supplied by indices exception for cudnnReduceTensor" in lines


@pytest.mark.parametrize(
    "name, expected",
    [
        ("cuMemAlloc", "driver.mem_alloc(nbytes: int) -> DeviceMemory"),
        ("CUtensorMap", "128 bytes, aligned to 128"),
        ("DataType.BFLOAT16", "CUDNN_DATA_BFLOAT16 = 9"),
        ("cuCtxAttach", "only driver.raw.cuCtxAttach: the spec keeps it out"),
        ("Reduction", "reduce_tensor_op: ReduceTensorOp"),
        ("cudnnReduceTensr", "did you mean cudnnReduceTensor"),
    ],
)
def test_explain(name, expected):
    status, printed = run("explain", name)
    assert expected in printed and status == 2 * ("did you mean" in expected)


def test_a_shipped_spec_suits_another_version(tmp_path):
    """Through -I, with one function taken away and two added."""
    text = (INCLUDES[1] / "nvrtc.h").read_text().replace("nvrtcGetOptiXIR(", "nvrtcGetOther(")
    write(
        tmp_path / "inc/nvrtc.h",
        text + "\nnvrtcResult nvrtcNew(int *a); nvrtcResult nvrtcNewer(int *a, int count);\n",
    )
    nvrtc = generate(tmp_path, "nvrtc", "-I", tmp_path / "inc").nvrtc
    assert nvrtc.version()[0] == 13 and nvrtc.new and not hasattr(nvrtc, "newer")
    for line in (
        "count may be the length of a",
        "the role of char *optixir is not known",
        "nvrtcGetOptiXIR matches nothing",
    ):
        assert line in report(nvrtc)
