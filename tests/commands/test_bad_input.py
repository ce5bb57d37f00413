"""Bad input exits 2 with file, line and cause, and loses nothing."""

import os
import shutil
import signal

import pytest

from ..support import python, run, write
from ..toy import HERE as TOY


def snapshot(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def attempt(tmp_path):
    """Generates over a package that is already there, and returns the complaint."""
    common = "--name", "it", "-o", tmp_path / "out", "--no-format"
    assert run("generate", write(tmp_path / "good.h", "int f(void);"), *common)[0] == 0

    def attempt(*arguments):
        before = snapshot(tmp_path / "out")
        status, printed = run("generate", *common, *arguments)
        assert status == 2 and snapshot(tmp_path / "out") == before, printed
        return printed.partition("cubindgen: ")[2].replace(f"{tmp_path}/", "")

    return attempt


HEADERS = {
    "missing include": ('\n#include "gone.h"\n', "bad.h:2: gone.h: No such file"),
    "include loop": ('#include "bad.h"\n#include "bad.h"\n', "bad.h:1: #include nested depth"),
    "syntax": ("int a;\nint f(int;\n", "bad.h:2: expected"),
    "unknown type": ("\n\nmystery_t f(void);\n", "bad.h:3: unknown type name 'mystery_t'"),
    "unknown parameter": ("int f(mystery_t);\n", "bad.h:1: unknown type name 'mystery_t'"),
    "error": ("#error no good\n", "bad.h:1: #error no good"),
    "parentheses": (
        "int " + "(" * 5000 + "x" + ")" * 5000 + ";",
        "bad.h:1: nested deeper than the limit of 64",
    ),
    "records": (
        "struct {" * 500 + "int x;" + "} m;" * 500,
        "bad.h:1: nested deeper than the limit of 64",
    ),
    "typedefs": (
        "typedef int t0;\n" + "".join(f"typedef t{i} *t{i + 1};\n" for i in range(500)),
        "bad.h:66: a type nested deeper",
    ),
    "typedefs of a vector": (
        "typedef float t0 __attribute__((vector_size(16)));\n"
        + "".join(f"typedef t{i} *t{i + 1};\n" for i in range(64)),
        "bad.h:65: a type nested deeper",
    ),
    "binary": (b"\x7fELF\x02\x01\x01\xff\x00" * 9, "bad.h:1: "),
}


@pytest.mark.parametrize("name", HEADERS)
def test_headers(attempt, tmp_path, name):
    text, message = HEADERS[name]
    assert attempt(write(tmp_path / "bad.h", text)).startswith(message)


def test_arguments(attempt, tmp_path):
    good = tmp_path / "good.h"
    assert attempt(tmp_path / "gone.h") == "gone.h: no such file\n"
    assert "gone.h: No such file" in attempt("gone.h")
    assert "gone.toml: No such file" in attempt("gone.toml")
    assert "not a file" in attempt(tmp_path)
    assert "did you mean cudnn" in attempt("cudn")
    assert "no such folder" in attempt(good, "-I", tmp_path / "gone")
    assert "no included file matches" in attempt(good, "--only", "x*.h")
    assert "cannot be the name" in attempt(good, "--name", "../it")
    assert "but not both" in attempt(good, "cudnn")


def test_no_compiler(attempt, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-cc")
    assert "cannot run the compiler 'no-such-cc'" in attempt(tmp_path / "good.h")


def test_an_unwritable_target(attempt, tmp_path):
    assert attempt(tmp_path / "good.h", "-o", tmp_path / "good.h/below").startswith(
        "good.h/below: Not a directory"
    )
    write(tmp_path / "out/file", "")
    assert "a file is in the way" in attempt(tmp_path / "good.h", "--name", "file")


SPECS = [
    ("format = 1", "format = 2", "reads specs that say `format = 1`"),
    ("prefixes =", "prefxes =", "unknown key 'prefxes' (did you mean prefixes?)"),
    ('install = "build it"', "install = 3", "library.install must be a string"),
    ('install = "build it"', "install = ", "not UTF-8 TOML"),
    ("toySummarize.", "toySumarize.", "toySumarize matches nothing (did you mean toySummarize?)"),
    ("toySummarize.items", "toySummarize.itms", "itms matches nothing (did you mean items?)"),
    ('"length(count)"', '"lenght(count)"', "unknown role 'lenght' (did you mean length?)"),
    ('"length(count)"', '"length"', "the role length takes (an argument)"),
    ('"length(count)"', '"length(cuont)"', "no parameter or constant is called cuont"),
    ('"length(count)"', "\"length(__import__('os'))\"", "no function is called __import__"),
    ('"length(count)"', '"length(count.__class__)"', "an expression cannot contain"),
    ('"length(count)"', '"length(count) name(a=1)"', "cannot be a name in Python"),
    ('parameter = "alpha"', 'parameter = "alfa"', "alfa matches nothing"),
    ("toyShape_t = {", "toyShap_t = {", "toyShap_t matches nothing"),
    ('"out text length(room)"', '"out text"', "needs a length"),
    ('"out length(room) count(nbDims)"', '"out count(nbDims)"', "count does not go with"),
    ('"length(nbDims)"', '"out"', "is const"),
    ('"length(nbDims)"', '"text"', "is not text"),
    ('"length(nbDims)"', '"device length(nbDims)"', "does not point at addresses"),
    ('"length(nbDims)"', '"length(type)"', "cannot be the length"),
    ('"attribute(knob) size(size)"', '"attribute(knob) size(knob)"', "cannot be the length"),
    ('x = "described"', 'x = "host described"', "must be device memory"),
    ('"optional keep(engine)"', '"also(int)"', "int is not a handle"),
    ("owned(toyFree)", "owned(toyEngineDestroy)", "destroys a handle"),
    ("TOY_STATUS_BUSY", "TOY_TYPE_DOUBLE", "is not a status"),
    ('["Layout"]', '["_c"]', "cannot be a name"),
    ("TOY_VERSION / 100", "TOY_VERSON / 100", "version is no constant"),
    ("toyGetLastError()", "toyGetLastError(status)", "does not take 1 arguments"),
    ("TOY_KNOB_LEVEL", "TOY_KNOB_LEVL", "TOY_KNOB_LEVL matches nothing"),
    ('"int16_t"', '"int17_t"', "no type is called int17_t"),
    ("toyGetLastError()", "toyGetError()", "no function is called toyGetError"),
]


@pytest.mark.parametrize("old, new, message", SPECS)
def test_specs(attempt, tmp_path, old, new, message):
    spec = shutil.copytree(TOY, tmp_path / "toy") / "toy.toml"
    text = spec.read_text()
    line = text[: text.index(old)].count("\n") + 1
    complaints = attempt(write(spec, text.replace(old, new))).splitlines()
    assert any(
        each.startswith(f"toy/toy.toml:{line}: ") and message in each for each in complaints
    ), complaints


def test_a_collision_is_an_error_in_a_spec(attempt, tmp_path):
    write(tmp_path / "two.h", "int twice(int); int Twice(int);")
    assert "is taken by twice" in attempt(write(tmp_path / "two.toml", "format = 1"))


def test_a_base_s_module_cannot_hide_a_generated_one(attempt, tmp_path):
    spec = shutil.copytree(TOY, tmp_path / "toy") / "toy.toml"
    spec.with_name("toy_shapes.py").rename(spec.with_name("objects.py"))
    complaint = attempt(write(spec, spec.read_text().replace("toy_shapes.", "objects.")))
    assert "objects.py:1: its copy would hide the generated _objects" in complaint


def test_files_as_people_save_them(tmp_path):
    saved = shutil.copytree(TOY, tmp_path / "dossier é")
    for name in ("toy.toml", "toy.h", "toy_shapes.py"):
        write(
            saved / name,
            b"\xef\xbb\xbf"
            + (TOY / name).read_bytes().replace(b"\n", b"\r\n").replace(b"/* A", b"/* \xe9"),
        )
    for folder in (TOY, saved):
        assert (
            run(
                "generate", folder / "toy.toml", "-o", tmp_path / "out" / folder.name, "--no-format"
            )[0]
            == 0
        )
    assert snapshot(tmp_path / "out/toy") == snapshot(tmp_path / "out" / saved.name)


def test_other_files_are_left_alone(attempt, tmp_path):
    mine, common = write(tmp_path / "out/it/notes/mine.txt", "mine"), (
        "-o",
        tmp_path / "out",
        "--no-format",
    )
    assert run("generate", TOY / "toy.toml", "--name", "it", *common)[0] == 0
    assert mine.read_text() == "mine" and not (tmp_path / "out/it/raw.py").exists()
    write(tmp_path / "out/it/raw.py", "mine")
    assert attempt(tmp_path / "good.h").startswith(
        "out/it/raw.py: cubindgen did not write this file"
    )


@pytest.mark.parametrize("event", ["open", "os.link", "shutil.copymode"])
def test_a_killed_run_leaves_the_old_package_whole(attempt, tmp_path, event):
    arguments = [
        "generate",
        str(write(tmp_path / "new.h", "int g(void);")),
        "--name",
        "it",
        "-o",
        str(tmp_path / "out"),
        "--no-format",
    ]
    before = snapshot(tmp_path / "out/it")
    done = python(f"""
import os, sys
from cubindgen.cli import main
seen = []
def hook(event, arguments):
    if event == {event!r} and "cubindgen-new" in str(arguments):
        seen.append(event)
        if len(seen) == 2 or event == "shutil.copymode":
            os.kill(os.getpid(), 9)
sys.addaudithook(hook)
main({arguments!r})
""")
    assert done.returncode == -signal.SIGKILL and snapshot(tmp_path / "out/it") == before
    assert run(*arguments)[0] == 0 and os.listdir(tmp_path / "out") == ["it"]
