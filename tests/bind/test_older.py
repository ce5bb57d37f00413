"""Bindings on an older version of their library: what runs, and what is refused."""

import ctypes
import json
import os
import pickle
import re
import shutil
import subprocess
import sys

import pytest

from ..support import ROOT, compile_library, generate, report, run, write

SPEC = """
format = 1
[library]
file = "libit.so.{major}"
header_version = ["MAJOR", "MINOR"]
loaded_version = "split_version(version(), 10, 1)"
[older]
record = "abi/it.json"
"""
# A name, and its declarations in version 1 and in version 2. Each function returns 7.
AGREEING = {
    "same": ("int same(long x)", "int same(long renamed)"),
    "tag": (
        "struct a1 { int x; }; int tag(struct a1 *p)",
        "struct a2 { int x; }; int tag(struct a2 *p)",
    ),
    "more": (
        "enum m { M0, M_MAX }; int more(enum m x)",
        "enum m { M0, M1, M_MAX }; int more(enum m x)",
    ),
    "member": (
        "union u { long a; }; int member(union u *p)",
        "union u { long a; int b; }; int member(union u *p)",
    ),
    "stricter": (
        "struct s { long a[2]; }; int stricter(struct s *p)",
        "struct s { _Alignas(16) long a[2]; }; int stricter(struct s *p)",
    ),
    "signed_": (
        "enum n { N0 }; int signed_(enum n x)",
        "enum n { NONE = -1, N0 }; int signed_(enum n x)",
    ),
    "integers": (
        "union l { int a; }; int integers(int (*f)(union l))",
        "union l { int a; struct { char b[2]; } s; }; int integers(int (*f)(union l))",
    ),
    "ring": ("struct r { struct r *next; }; int ring(struct r *p)",) * 2,
}
DIFFERING = {
    "wider": ("int wider(int x)", "int wider(long x)", r"type there is int32\(int32\)"),
    "longer": ("int longer(int x)", "int longer(int x, int y)", r"parameters there are \(x\)"),
    "swapped": ("int swapped(int a, int b)", "int swapped(int b, int a)", "in the order a, b"),
    "newer": ("int unrelated(void)", "int newer(int x)", "do not declare it"),
    "value": (
        "enum v { V_COUNT, V1, V2 }; int value(enum v x)",
        "enum v { V1, V_COUNT, V2 }; int value(enum v x)",
        "V1 is 1 there, and 0 here",
    ),
    "reused": (
        "enum w { W0, OLD }; int reused(enum w x)",
        "enum w { W0, NEW }; int reused(enum w x)",
        "1 is OLD there, and NEW here",
    ),
    "deep": (
        "struct i { int x; }; struct o { struct i *i; }; int deep(void (*f)(struct o *))",
        "struct i { float x; }; struct o { struct i *i; }; int deep(void (*f)(struct o *))",
        "field x of struct i",
    ),
    "lost": (
        "struct p { int a, b; }; int lost(struct p *p)",
        "struct p { int a, reserved; }; int lost(struct p *p)",
        "has the field b there",
    ),
    "handle": ("struct h1; int handle(struct h1 *p)", "struct h2; int handle(struct h2 *p)", "h1"),
    "grown": (
        "struct g { int a; }; int grown(struct g *p)",
        "struct g { int a, reserved; }; int grown(struct g *p)",
        "4 bytes there, and 8 here",
    ),
    "moved": ("int moved(int a, int b, int c)", "int moved(int b, int a, int d)", "order a, b, c"),
    "bound": ("int bound(char out[32])", "int bound(char out[16])", r"char8\[32\]"),
    "last": (
        "enum op { O_MIN, O_MAX }; int last(enum op x)",
        "enum op { O_MIN, O_SUM, O_MAX }; int last(enum op x)",
        "O_MAX is 1 there, and 2 here",
    ),
    "carried": (
        "union c { double d; }; int carried(int (*f)(union c))",
        "union c { double d; long i; }; int carried(int (*f)(union c))",
        "lacks the field i",
    ),
    "classed": (
        "struct k { float x, reserved; }; int classed(int (*f)(struct k))",
        "struct k { float x; int reserved; }; int classed(int (*f)(struct k))",
        "field reserved of struct k",
    ),
    "bits": (
        "struct b { int a : 3; }; int bits(struct b *p)",
        "struct b { int a : 4; }; int bits(struct b *p)",
        "field a of struct b",
    ),
}


def header(major, minor, *declarations):
    lines = f"#define MAJOR {major}", f"#define MINOR {minor}", "int version(void);"
    return "\n".join([*lines, *(f"{each};" for each in declarations)])


def bind(folder, old, new, more="", loaded=10, body="return 7;"):
    spec = write(folder / "it.toml", SPEC + more)
    write(folder / "it.h", header(1, 0, *old))
    assert run("record", spec)[0] == 0
    source = "".join(f"{each} {{ {body} }}\n" for each in old)
    library = compile_library(f"{source} int version(void) {{ return {loaded}; }}", folder / "l.so")
    write(folder / "it.h", header(2, 1, *new))
    return generate(folder, spec, "--library", library, "--strict").it


@pytest.fixture(scope="module")
def it(tmp_path_factory):
    rows = [*AGREEING.values(), *DIFFERING.values()]
    old, new = ([row[version] for row in rows] for version in (0, 1))
    return bind(tmp_path_factory.mktemp("older"), old, new, 'unused = ["M_MAX reserved"]')


@pytest.mark.parametrize("name", AGREEING)
def test_what_agrees_runs(it, name):
    assert getattr(it.raw, name)(0) == 7 and f"`{name}` | 1.0" not in report(it)


@pytest.mark.parametrize("name", DIFFERING)
def test_what_differs_is_refused_when_called(it, name):
    wording = rf"{name} needs version 2\.1: .* version 1\.0, .* from 2\.1; .*{DIFFERING[name][2]}"
    with pytest.raises(Exception, match=wording) as caught:
        getattr(it.raw, name)(0)
    assert type(caught.value).__name__ == "LibraryError" and caught.value.function == name
    assert f"`{name}` | 1.0 | refused" in report(it)


def test_the_pythonic_layer_is_refused_too(it):
    assert it.same(1) == 7
    with pytest.raises(Exception, match="wider needs version 2.1"):
        it.wider(1)


def test_an_older_form_serves_while_the_new_pointers_are_null(tmp_path):
    old, new = ["int make_v1(int a, int b)"], ["int make(int a, const int *extra, int b)"]
    more = 'forms = { make = "make_v1" }'
    it = bind(tmp_path, old, new, more, body="return 10 * a + b;")
    assert it.raw.make(1, None, 2) == 12
    with pytest.raises(
        Exception, match="giving extra to make needs version 2.1: .* make_v1 instead"
    ):
        it.raw.make(1, ctypes.byref(ctypes.c_int()), 2)


def test_a_form_may_be_a_glob(tmp_path):
    old = ["int f_1_0(long a, long b)", "int f_1_2(int a)"]
    assert bind(tmp_path, old, ["int f(int a)"], 'forms.f = "f_1_*"', body="return a;").f(3) == 3


def test_a_form_that_does_not_agree_is_a_fault(tmp_path):
    with pytest.raises(AssertionError, match=r"it.toml:\d+: f1 can stand for f in no recorded"):
        bind(tmp_path, ["int f1(int a)"], ["int f(long a)"], 'forms = { f = "f1" }')


def test_a_single_record_may_have_gained_spare_room(tmp_path):
    old, new, _ = DIFFERING["grown"]
    assert (
        bind(tmp_path, [old], [new], 'single = ["g"]\nunused = ["reserved"]').raw.grown(None) == 7
    )


@pytest.mark.parametrize("loaded, runs", [(14, True), (9, False), (30, False)])
def test_a_version_with_no_record_goes_by_the_one_before_it(tmp_path, loaded, runs):
    it = bind(tmp_path, ["int f(void)"], ["int f(void)"], loaded=loaded)
    if runs:
        assert it.f() == 7
    else:
        with pytest.raises(Exception, match="generate matching bindings"):
            it.f()


def minors(folder, versions, loaded, more=""):
    """Bindings of the last of those minor versions, on a library of another."""
    spec = write(folder / "it.toml", SPEC + more)
    for minor, declarations in versions.items():
        write(folder / "it.h", header(2, minor, *declarations))
        assert minor == max(versions) or run("record", spec)[0] == 0
    source = "".join(f"{each} {{ return 7; }}\n" for each in versions.get(loaded, versions[1]))
    source += f"int version(void) {{ return {20 + loaded}; }}"
    library = compile_library(source, folder / "l.so")
    return generate(folder, spec, "--library", library, "--strict").it


@pytest.mark.parametrize("loaded", [0, 1, 2])
def test_a_minor_version_names_the_one_that_a_function_needs(tmp_path, loaded):
    first, second = ["int f(int x)", "int wider(int x)"], ["int g(void)"]
    versions = {1: first, 3: first + second, 5: ["int f(int x)", "int wider(long x)", *second]}
    it = minors(tmp_path, versions, loaded)
    assert it.f(0) == 7
    with pytest.raises(Exception, match=rf"g needs version 2\.3: .* is version 2\.{loaded}"):
        it.g()
    with pytest.raises(Exception, match=r"wider needs version 2\.5: .* type there is"):
        it.wider(0)


GROWING = {
    1: ["struct p { int a, reserved[2]; }; int f(struct p *p)"],
    3: ["struct p { int a, b, reserved[1]; }; int f(struct p *p)"],
    5: ["struct p { int a, b, reserved[1], c; }; int f(struct p *p)"],
}
ITS_KEYS = 'single = ["p"]\nunused = ["reserved"]\n[fields]\np.c = "default(-1)"'


def test_a_field_that_the_library_lacks_is_none_and_cannot_be_set(tmp_path):
    it = minors(tmp_path, GROWING, 3, ITS_KEYS)
    record = it.P(1, 2, c=-1)
    assert (record.b, record.c, it.raw.f(record)) == (2, None, 7)
    assert repr(record).endswith("c=None)")
    for attempt in (lambda: it.P(c=0), lambda: setattr(record, "c", 4)):
        with pytest.raises(Exception, match=r"P\.c needs version 2\.5: .* is version 2\.3"):
            attempt()
    assert bytes(record)[12:] == b"\xff" * 4


def test_a_record_that_was_pickled_when_it_was_shorter_opens(tmp_path):
    it = minors(tmp_path, GROWING, 5, ITS_KEYS)
    assert pickle.loads(pickle.dumps(it.P(1, 2, c=3))).c == 3
    assert it.P._cubind_unpickle(bytes(it.P(1, 2, c=3))[:12]) == it.P(1, 2, c=-1)
    with pytest.raises(ValueError, match="too small"):
        it.P._cubind_unpickle(bytes(8))


def test_a_single_record_may_end_in_a_longer_array(tmp_path):
    versions = {n: [f"struct p {{ int n, items[{n}]; }}; int f(struct p *p)"] for n in (1, 5)}
    assert minors(tmp_path, versions, 1, 'single = ["p"]').raw.f(None) == 7


def test_a_library_may_tell_its_version_only_once_it_is_initialized(tmp_path):
    spec = SPEC.replace("version(), 10", "ask(), 10")
    spec = spec.replace("[older]", "backward_compatible = true\n[older]")
    spec = write(tmp_path / "it.toml", f'{spec}[status]\ntype = "int"\n[functions]\nask.v = "out"')
    common = "int start(void)", "int ask(int *v)"
    write(tmp_path / "it.h", header(2, 1, *common, "int f(int x)"))
    assert run("record", spec)[0] == 0
    write(tmp_path / "it.h", header(2, 5, *common, "int f(long x)"))
    source = "int up; int start(void) { up = 1; return 0; } int f(int x) { return 0; }"
    source += "int ask(int *v) { *v = 21; return !up; }"
    it = generate(tmp_path, spec, "--library", compile_library(source, tmp_path / "l.so")).it
    with pytest.raises(it.Error, match="ask failed"):
        it.f(0)
    it.start()
    with pytest.raises(Exception, match=r"f needs version 2\.5"):
        it.f(0)


def test_the_older_file_is_looked_for(tmp_path):
    bind(tmp_path, ["int f(void)"], ["int f(void)"])
    (tmp_path / "l.so").rename(tmp_path / "libit.so.1")
    name = generate(tmp_path, tmp_path / "it.toml").__name__
    command = [sys.executable, "-c", f"from {name} import it; assert it.f() == 7"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"LD_LIBRARY_PATH": "."}, check=True)


def test_an_older_file_in_the_package_is_found_and_only_that(tmp_path):
    bind(tmp_path, ["int f(void)"], ["int f(void)"])
    spec = write(tmp_path / "it.toml", SPEC.replace('"libit', '"$ORIGIN/libit'))
    inside, other = generate(tmp_path, spec), generate(tmp_path, spec, "--library", "libno.so")
    for package in (inside, other):
        shutil.copy(tmp_path / "l.so", tmp_path / package.__name__ / "libit.so.1")
    assert inside.it.f() == 7
    with pytest.raises(other.LibraryError, match="libno.so"):
        other.it.f()


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', '{"format": 2}', "DAMAGED"])
def test_a_damaged_record_is_refused_and_kept(tmp_path, text):
    bind(tmp_path, ["int f(void)"], ["int f(void)"])
    path = tmp_path / "abi/it.json"
    write(path, text := path.read_text().replace('"int32()"', "5") if text == "DAMAGED" else text)
    for command in (["record"], ["generate", "-o", tmp_path]):
        status, printed = run(*command, tmp_path / "it.toml")
        assert status == 2 and f"{path}:1: " in printed and path.read_text() == text


def test_the_examples_need_nothing_that_cuda_12_4_lacks():
    from cubind.driver._functions import _older as driver
    from cubind.nvrtc._functions import _older as nvrtc

    refused = {
        name
        for name, forms in (driver.FORMS | nvrtc.FORMS).items()
        for form in forms
        if "refused" in form and max(form["versions"]) >= (12, 4)
    }
    needed = set()
    for library in ("driver", "nvrtc"):
        api = json.loads((ROOT / f"generated/cubind/{library}/api.json").read_text())
        called = re.findall(r"\.(\w+)\(", (ROOT / "examples/saxpy.py").read_text())
        needed |= {name for name, e in api["functions"].items() if e.get("python") in called}
    support = "".join(path.read_text() for path in ROOT.glob("templates/support/cuda/**/*.py"))
    needed |= set(re.findall(r"\bcu[A-Z][a-z]\w+", support))
    assert {"cuLaunchKernel", "cuCtxGetId"} < needed and not needed & refused


def test_the_specs_serve_the_per_thread_default_stream(tmp_path):
    flags = "-D", "CUDA_API_PER_THREAD_DEFAULT_STREAM", "--strict"
    package = generate(tmp_path, "driver", "runtime", *flags)
    for library, symbol in (("driver", "cuMemcpyHtoD_v2_ptds"), ("runtime", "cudaMemcpy_ptds")):
        usual, changed = (
            json.loads((folder / library / "api.json").read_text())["functions"]
            for folder in (ROOT / "generated/cubind", tmp_path / package.__name__)
        )
        ours, theirs = (
            {
                e["python"]: e["roles"]
                for e in each.values()
                if "proc_address" not in e.get("python", "proc_address")
            }
            for each in (usual, changed)
        )
        assert symbol in changed and ours == theirs
