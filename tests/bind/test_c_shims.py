"""Inline functions, macros, and values that libffi cannot pass unaided."""

import os
import random
import stat

import pytest

from ..support import bind, generate, report, run, with_spec, write

HEADER = """
int scale_v2(int value, int by);
static inline int scale(int value, int by) { return scale_v2(value, by); }
static inline int swapped(int value, int by) { return scale_v2(by, value) - by; }
#define SCALE(value, by) scale_v2((value), (by))
#define TWICE(value) scale(value, 2)
#define SET_TO(place, value) (*(place) = (value))
#define CURRENT scale(3, 3)
inline long in_c99(long value) { return value + 1; }
"""
SOURCE = "int scale_v2(int value, int by) { return value * by; }"
SPEC = """
shim = ["swapped", "in_*"]
macros = ["int TWICE(int value)", "void SET_TO(double *place, double value)", "int CURRENT(void)"]
functions.SET_TO.place = "out"
rename.SCALE = "scale_too"
"""


def test_one_that_only_forwards_needs_no_compiler(tmp_path, monkeypatch):
    package = bind(tmp_path, HEADER, SOURCE)
    monkeypatch.setenv("CC", "false")
    assert (package.scale(2, 3), package.raw.scale(2, 4), package.raw.SCALE(2, 5)) == (6, 8, 10)
    assert package.raw.scale_v2(2, 3) == 6 and not hasattr(package.raw, "swapped")
    assert "| `swapped` | defined in the header; `shim` binds it |" in report(package)
    assert "| `TWICE` | a function-like macro; `macros` gives its types |" in report(package)


def test_the_others_go_through_the_shim(tmp_path):
    it = with_spec(tmp_path, HEADER, SPEC, SOURCE)
    (tmp_path / "it.h").unlink()
    assert (it.swapped(3, 4), it.raw.in_c99(1 << 40), it.raw.TWICE(4)) == (8, (1 << 40) + 1, 8)
    assert (it.set_to(1.5), it.current()) == (1.5, 9)


def test_with_no_compiler_only_those_fail(tmp_path, monkeypatch):
    it = with_spec(tmp_path, HEADER, SPEC, SOURCE)
    monkeypatch.setenv("CC", "no-such-compiler")
    assert it.scale(2, 2) == 4
    with pytest.raises(Exception, match="needs a C compiler once"):
        it.twice(1)


def test_a_header_with_no_library(tmp_path):
    spec = 'header = "<sys/stat.h>"\nmacros = ["_Bool S_ISDIR(mode_t mode)"]\nallow = ["S_ISDIR"]'
    it = with_spec(tmp_path, "", spec)
    assert it.s_isdir(os.stat(tmp_path).st_mode) is True and not it.raw.S_ISDIR(stat.S_IFREG)


@pytest.mark.parametrize(
    ("prototype", "complaint"),
    [
        ("int TWISE(int a)", "it.toml:2: no macro is called TWISE"),
        ("int TWICE(int a) { abort(); }", "it.toml:2: a macro needs a prototype"),
        ("int TWICE(whatever a)", "it.toml:2: "),
        ("int TWICE(int a, int b)", "TWICE cannot be compiled with these types"),
        ("void SET_TO(int a, int b)", "SET_TO cannot be compiled with these types"),
    ],
)
def test_a_wrong_prototype_is_refused(tmp_path, prototype, complaint):
    write(tmp_path / "it.h", HEADER)
    spec = write(tmp_path / "it.toml", f'format = 1\nmacros = ["{prototype}"]')
    status, printed = run("generate", spec, "-o", tmp_path)
    assert status == 2 and complaint in printed


# Each type, its number of parts, and how C reads the part `i` of `v`.
SHAPES = {
    "double": (1, "v"),
    "long": (1, "v"),
    "cf": (2, "(i ? __imag__ v : __real__ v)"),
    "cd": (2, "(i ? __imag__ v : __real__ v)"),
    **{name: (count, "v[i]") for name, count in {"v2f": 2, "v4s": 4, "v4f": 4, "v2d": 2}.items()},
    **{name: (count, "v.a[i]") for name, count in {"f2": 2, "f4": 4, "i4": 4, "d4": 4}.items()},
}
TYPES = """
typedef float _Complex cf; typedef double _Complex cd;
typedef float v2f __attribute__((vector_size(8)));
typedef short v4s __attribute__((vector_size(8)));
typedef float v4f __attribute__((vector_size(16)));
typedef double v2d __attribute__((vector_size(16)));
typedef struct __attribute__((aligned(8))) { float a[2]; } f2;
typedef struct __attribute__((aligned(16))) { float a[4]; } f4;
typedef struct __attribute__((aligned(16))) { int a[4]; } i4;
typedef struct __attribute__((aligned(16))) { double a[4]; } d4;
"""


def _value(name, parts):
    if name in ("cf", "cd"):
        return complex(*parts)
    return parts[0] if len(parts) == 1 else parts if name[0] == "v" else {"a": parts}


def test_complex_numbers_and_vectors_arrive_in_any_position(tmp_path):
    """Each function checks all its arguments, and gives the last one back."""
    pick, header, source, calls = random.Random(16), TYPES, "", []
    for number in range(120):
        apart = ("f2", "f4", "i4", "d4") if number % 2 else ("v4f", "v2d")
        names = pick.choices([name for name in SHAPES if name not in apart], k=pick.randint(1, 12))
        parts = [[pick.randint(1, 99) for _ in range(SHAPES[name][0])] for name in names]
        declared = (
            f"{names[-1]} call{number}({', '.join(f'{t} a{i}' for i, t in enumerate(names))})"
        )
        checks = "".join(
            f"{{ {name} v = a{at}; int i = {i}; wrong |= {SHAPES[name][1]} != {part}; }}"
            for at, name in enumerate(names)
            for i, part in enumerate(parts[at])
        )
        header += f"{declared};\n"
        source += f"{declared} {{ {checks} return a{len(names) - 1}; }}\n"
        calls.append((f"call{number}", [_value(*pair) for pair in zip(names, parts, strict=True)]))
    package = bind(tmp_path, header + "extern int wrong;", "int wrong;" + source)
    bound = [(name, values) for name, values in calls if hasattr(package.raw, name)]
    assert len(bound) == len(calls)
    for name, values in bound:
        for layer in (package, package.raw):
            back = getattr(layer, name)(*values)
            assert ({"a": back.a} if hasattr(back, "a") else back) == values[-1], name
            assert not package.raw.wrong.value, name


def test_the_c_librarys_complex_functions(tmp_path):
    package = generate(tmp_path, "complex.h", "--library", "libm.so.6")
    assert (package.csqrt(-4), package.raw.conjf(1 + 2j), package.cabs(3 + 4j)) == (2j, 1 - 2j, 5)
    with pytest.raises(TypeError, match="must be a number"):
        package.csqrt("4")
