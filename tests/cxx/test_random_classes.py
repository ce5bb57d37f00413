"""Random families of small classes. Each call gives in Python what it does under g++."""

import copy
import itertools
import os
import random
import subprocess

import numpy as np
import pytest

from ..support import generate, write

SEEDS = range(int(os.environ.get("CUBIND_TEST_SEEDS", "2")))
INTEGERS = [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)]
REALS = {"float": "np.float32", "double": "np.float64"}
NUMBERS = [*(f"{each}_t" for each in INTEGERS), *REALS, "bool"]
# An argument, in Python and in C++.
VALUES = [
    *((f"np.{each}(1)", f"{each}_t(1)") for each in INTEGERS),
    *((f"{made}(1)", f"{name}(1)") for name, made in REALS.items()),
    *[("1", "1"), ("1.0", "1.0"), ("True", "true")] * 3,
]
# An expression that does not compile prints `-`.
PROGRAM = """
#include <cstdio>
#include <type_traits>
template <class T, class U> struct Later { using type = U; };
template <class F> void show(F f) {
    if constexpr (std::is_invocable_v<F, int>) std::printf("%%llu\\n", (unsigned long long)f(0));
    else std::puts("-");
}
#define THE(U) typename Later<decltype(t), U>::type
#define SHOW(...) show([](auto t) -> decltype(__VA_ARGS__) { return __VA_ARGS__; });
template <class T> T &object() { static T made; return made; }
template <class T> long assigned(T &from) {
    T to;
    return (to = from).trace;
}
int main() { %s }
"""


class Family:
    """A line of classes, with an enum and a constant, and the calls to compare."""

    def __init__(self, rng, number, signatures):
        self.rng, self.number, self.signatures = rng, number, signatures
        self.lines, self.calls, self.classes = [], [], []
        self.enum()
        self.constant()
        scope = rng.choice(["", "namespace lib {", "namespace lib { inline namespace v2 {"])
        self.prefix = "lib::" if scope else ""
        self.lines.append(scope)
        for letter in "ABC"[: rng.randint(2, 3)]:
            self.cls(f"{letter}{number}")
        self.lines.append("}" * scope.count("{"))
        for name in self.classes:
            self.use(name)

    def enum(self):
        name, base = f"E{self.number}", self.rng.choice([*INTEGERS, "bool"])
        limits = (0, 1) if base == "bool" else (int(np.iinfo(base).min), int(np.iinfo(base).max))
        value, scoped = self.rng.choice(limits), self.rng.choice(["", "class"])
        self.lines.append(f"using U{self.number} = {base}{'_t' * (base != 'bool')};")
        edge = f"Edge = U{self.number}({value % 2**64}ULL)"
        enum = f"enum {scoped} {name} : U{self.number} {{ One = 1, {edge} }};"
        self.lines.append(f"namespace e{self.number} {{ {enum} }}")
        self.enum_type = f"e{self.number}::{name}"
        self.enum_value = f"it.{name}.One", f"{self.enum_type}::One"
        self.calls.append((f"it.{name}.Edge", f"{self.enum_type}::Edge", []))

    def constant(self):
        name, scopes = f"K{self.number}", ["namespace detail", "namespace v1"]
        scopes.append(self.rng.choice(['extern "C++"', "inline namespace v3", "namespace"]))
        self.rng.shuffle(scopes)
        self.lines += [
            f"{scope} {{ constexpr int {name} = {i}; }}" for i, scope in enumerate(scopes)
        ]
        self.calls += [(f"it.{name}", name, []), (f"it.DETAIL_{name}", f"detail::{name}", [])]

    def overloads(self, most):
        """Each with a tag, by which its result tells it."""
        types = [*NUMBERS, self.enum_type, *(f"const {each} &" for each in self.classes)]
        counts = (self.rng.choice([1, 1, 2]) for _ in range(self.rng.randint(0, most)))
        for taken in dict.fromkeys(tuple(self.rng.choices(types, k=count)) for count in counts):
            self.signatures.append(taken)
            yield ", ".join(taken), len(self.signatures) - 1

    def cls(self, name):
        rng, base = self.rng, self.classes[-1] if self.classes else ""
        body = [f"{name}() {{}}", "" if base else "long made = -1, trace = 0;"]
        if base:
            body += rng.sample([f"using {base}::{base};", f"using {base}::f;", "int more = 0;"], 2)
        for taken, tag in self.overloads(3):
            body.append(f"{rng.choice(['', 'explicit'])} {name}({taken}) {{ made = {tag}; }}")
        methods = list(self.overloads(5))
        body += [f"long f({taken}) {{ return {tag}; }}" for taken, tag in methods]
        body += ["long f() { return -1; }"] if not base or rng.random() < 0.3 else []
        step = f"trace = other.trace * 10 + {rng.randint(1, 9)};"
        if rng.random() < 0.4:
            body.append(
                f"{name}(const {name} &other) {f': {base}(other)' if base else ''} {{ {step} }}"
            )
        if rng.random() < 0.4:
            body.append(
                f"{name} &operator=(const {name} &other) {{ {step} trace += 100; return *this; }}"
            )
        body += [f"virtual long kind() {{ return -{len(self.classes) + 2}; }}"] * (
            rng.random() < 0.3
        )
        self.lines.append(f"struct {name} {f': {base}' if base else ''} {{ {' '.join(body)} }};")
        self.classes.append(name)

    def use(self, name):
        this = f"THE({self.prefix}{name})"
        objects = [(f"it.{each}()", f"object<THE({self.prefix}{each})>()") for each in self.classes]
        for count in [1] * 12 + [2] * 12:
            given = self.rng.choices([*VALUES, *[self.enum_value] * 2, *objects], k=count)
            python, cxx = (", ".join(each) for each in zip(*given, strict=True))
            self.calls.append((f"it.{name}().f({python})", f"object<{this}>().f({cxx})", given))
            self.calls.append((f"it.{name}({python}).made", f"{this}({cxx}).made + 0", given))
        for python, cxx in objects[self.classes.index(name) :]:
            self.calls.append((f"it.{name}({python}).trace", f"{this}({cxx}).trace + 0", []))
            self.calls.append((f"it.{name}({python}).kind()", f"{this}({cxx}).kind()", []))
        own = f"object<{this}>()"
        self.calls.append((f"copy.copy(it.{name}()).trace", f"{this}({own}).trace + 0", []))
        self.calls.append((f"it.{name}().set(it.{name}()).trace", f"assigned<{this}>({own})", []))


def is_lossy(given, taken):
    """C++ would cut a real number to an integer, which Python never does."""
    is_real = ["float" in python or "." in python[:2] for python, _ in given]
    return any(real and type_ not in REALS for real, type_ in zip(is_real, taken, strict=False))


@pytest.mark.parametrize("seed", SEEDS)
def test_python_agrees_with_gxx(seed, tmp_path):
    rng, signatures = random.Random(seed), []
    families = [Family(rng, number, signatures) for number in range(8)]
    lines = itertools.chain(["#include <cstdint>"], *(each.lines for each in families))
    header = write(tmp_path / "it.hpp", "\n".join(lines))
    calls = [call for each in families for call in each.calls]
    source = write(tmp_path / "main.cpp", PROGRAM % "\n".join(f"SHOW({c})" for _, c, _ in calls))
    flags = "-std=c++17", "-w", "-pedantic-errors", "-include", header
    subprocess.run(["g++", *flags, source, "-o", tmp_path / "main"], check=True)
    printed = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True)
    scope, compared = {"it": generate(tmp_path, header), "np": np, "copy": copy}, 0
    for (python, _, given), wanted in zip(calls, printed.stdout.split(), strict=True):
        has_tag = wanted != "-" and given and int(wanted) < len(signatures)
        if wanted != "-" and not (has_tag and is_lossy(given, signatures[int(wanted)])):
            assert eval(python, scope) % 2**64 == int(wanted), python
            compared += 1
    assert compared > 150
