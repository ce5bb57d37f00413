"""Seeded random records: their layouts, their values, and their passing by value, against gcc."""

import random
from functools import reduce

import pytest

from ..abi import Check
from ..support import bind, report

INTEGERS = {
    "char": 8,
    "unsigned char": 8,
    "short": 16,
    "unsigned short": 16,
    "int": 32,
    "unsigned": 32,
    "long": 64,
    "unsigned long": 64,
}
RECORDS = 60


class Maker:
    def __init__(self, seed):
        self.random, self.names, self.made = random.Random(seed), iter(range(10**6)), []

    def number(self, type_, width):
        if type_ not in INTEGERS:
            return self.random.randrange(-4000, 4000) / 8
        return self.random.randrange(1 << width) - (1 << width - 1) * ("unsigned" not in type_)

    def member(self, depth):
        """Its declaration, and a path and a value for each number in it."""
        pick, name = self.random, f"m{next(self.names)}"
        type_ = pick.choice([*INTEGERS, *["float", "double"] * 4, "long double"])
        kind = pick.choice(["plain"] * 6 + ["bits", "bits", "array", "nested", "anonymous", "gap"])
        if kind in ("bits", "gap") and type_ in INTEGERS:
            width = pick.randint(kind == "bits", INTEGERS[type_])
            if kind == "gap":
                return f"{type_} : {width};", []
            return f"{type_} {name} : {width};", [((name,), self.number(type_, width))]
        if kind == "array":
            length = pick.randint(1, 3)
            return f"{type_} {name}[{length}];", [
                ((name, i), self.number(type_, INTEGERS.get(type_))) for i in range(length)
            ]
        if kind == "nested" and self.made:
            inner, leaves = pick.choice(self.made[:10])
            return f"{inner} {name};", [((name, *path), value) for path, value in leaves]
        if kind == "anonymous" and depth < 2:
            body, leaves = self.body(depth + 1)
            return f"{body};", leaves
        extra = pick.choice(
            [""] * 20 + [" __attribute__((packed))", " __attribute__((aligned(16)))"]
        )
        return f"{type_} {name}{extra};", [((name,), self.number(type_, INTEGERS.get(type_)))]

    def body(self, depth):
        union = self.random.random() < 0.2
        members = [self.member(depth) for _ in range(self.random.choice([1, 2, 2, 3, 3, 5]))]
        extra = self.random.choice(
            [""] * 12 + ["__attribute__((packed))", "__attribute__((aligned(64)))"]
        )
        leaves = [leaf for _, found in (members[-1:] if union else members) for leaf in found]
        inside = " ".join(text for text, _ in members)
        return f"{'union' if union else 'struct'} {extra} {{ {inside} }}", leaves

    def record(self, index):
        """Declarations and definitions, and the numbers that go before the record in `echo`."""
        (body, leaves), name = self.body(0), f"r{index}"
        declared = f"typedef {body} {name};\n"
        if self.random.random() < 0.1:
            packing = self.random.choice([1, 2, 4])
            declared = f"#pragma pack(push, {packing})\n{declared}#pragma pack(pop)\n"
        self.made.append((name, leaves))
        before = [self.random.choice([3, 3, 0.5]) for _ in range(self.random.randrange(9))]
        parameters = "".join(
            f"{'long' if n == 3 else 'double'} a{i}, " for i, n in enumerate(before)
        )
        places = [
            (
                "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in path),
                f"{value}{'L' * (value < 0)}".replace("-9223372036854775808L", "(1L << 63)"),
            )
            for path, value in leaves
        ]
        right = " && ".join([*(f"r{place} == {value}" for place, value in places), "1"])
        intact = " && ".join(
            [*(f"a{i} == {n}" for i, n in enumerate(before)), right, "y == 7 && z == 1.5"]
        )
        echo = f"{name} echo_{name}({parameters}{name} r, int y, double z)"
        functions = {
            f"void fill_{name}({name} *r)": "".join(
                f"(*r){place} = {value};" for place, value in places
            ),
            f"int verify_{name}(const {name} *p)": f"{name} r = *p; return {right};",
            echo: f"intact = {intact}; return r;",
        }
        definitions = "".join(f"{head} {{ {code} }}\n" for head, code in functions.items())
        return declared + "".join(f"{head};\n" for head in functions), definitions, before


def follow(record, path):
    return reduce(
        lambda at, step: at[step] if isinstance(step, int) else getattr(at, step), path, record
    )


@pytest.mark.parametrize("seed", range(5))
def test_gcc_agrees(seed, tmp_path):
    maker = Maker(seed)
    headers, sources, befores = zip(*map(maker.record, range(RECORDS)), strict=True)
    state = "static int intact; int arrived(void) { return intact; }\n"
    package = bind(tmp_path, "".join(headers) + "int arrived(void);", state + "".join(sources))
    raw, by_value = package.raw, 0
    faults = Check(raw, tmp_path / "it.h", [], ["it.h"]).faults
    assert [
        fault for fault in faults if not fault.startswith("echo_") or "missing" not in fault
    ] == []
    for (name, leaves), before in zip(maker.made, befores, strict=True):
        filled, assigned = getattr(raw, name)(), getattr(raw, name)()
        getattr(raw, f"fill_{name}")(filled)
        for path, value in leaves:
            assert follow(filled, path) == value, (name, path)
            store = (
                type(follow(assigned, path[:-1])).__setitem__
                if isinstance(path[-1], int)
                else setattr
            )
            store(follow(assigned, path[:-1]), path[-1], value)
        assert getattr(raw, f"verify_{name}")(assigned), name
        if echo := getattr(raw, f"echo_{name}", None):
            returned = echo(*before, filled, 7, 1.5)
            assert raw.arrived() and getattr(raw, f"verify_{name}")(returned), name
            by_value += 1
        else:
            assert f"| `echo_{name}` | " in report(package)
    assert by_value > RECORDS / 3
