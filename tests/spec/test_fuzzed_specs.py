"""A damaged spec exits 2, or gives tables that all build. `CUBIND_TEST_SEEDS` tries more."""

import json
import os
import random
import re
import shutil
import sys
import tomllib

import pytest

from cubindgen.spec.roles import VOCABULARY

from ..names import check_names
from ..support import load, run, write
from ..toy import KINDS

SEEDS = range(int(os.environ.get("CUBIND_TEST_SEEDS", "2")))
SPECS = sorted(KINDS.glob("*.toml"))
ATOMS = [
    *"0 1 -1 0.5 1e999 1j None True ... () result self len max b'x' '' 'é' 10**99 1<<99".split(),
    *("'(\\''", '"\\n"', "9" * 400, "(" * 150 + "1" + ")" * 150, "-" * 500 + "1", "\0", "ｎ", "#"),
]
FORMS = [
    *(f"{{}} {each} {{}}" for each in "+ - * / // % ** << @ < == in is and or".split()),
    *"not {}|-{}|~{}|{}({})|{}({}, {})|{}.{}|{}[{}]|{}[{}:]|({}, {})|{}, {}|[{}]|*{}".split("|"),
    *("{} if {} else {}", "lambda: {}", "f'{{{}}}'", "({}", "{}={}", "{}: {}"),
]
VALUES = [0, -1, 1 << 62, 0.5, True, "", " ", "*", "[", "a b", "class", "_", [], [1], [""], {}]


def expression(rng, names, depth=3):
    if not depth or rng.random() < 0.45:
        return rng.choice(names if rng.random() < 0.75 else ATOMS)
    form = rng.choice(FORMS)
    return form.format(*(expression(rng, names, depth - 1) for _ in range(form.count("{}"))))


def word(rng, names):
    name = rng.choice(list(VOCABULARY))
    return f"{name}({expression(rng, names)})" if rng.choice(VOCABULARY[name]) else name


def damaged_text(rng, text, names):
    place = rng.randrange(len(text) + 1)
    changes = (
        f"{text} {word(rng, names)}",
        word(rng, names),
        re.sub(r"\(.*\)", lambda _: f"({expression(rng, names)})", text),
        re.sub(r"\w+", lambda m: rng.choice(names) if rng.random() < 0.3 else m[0], text),
        text[:place] + rng.choice("()'\"\\\n, +") + text[place + rng.randrange(2) :],
    )
    return rng.choices(changes, [5, 3, 4, 3, 1])[0]


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if key != "format":
            yield value, key
            yield from places(inner) if isinstance(inner, dict | list) else ()


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def damaged(rng, path):
    spec = tomllib.loads(text := path.read_text())
    names = re.findall(r"[A-Za-z_]\w*", text * 2 + path.with_suffix(".h").read_text())
    for owner, key in rng.choices(list(places(spec)) or [(spec, "format")], k=rng.randint(1, 3)):
        if isinstance(owner[key], str) and rng.random() < 0.95:
            owner[key] = damaged_text(rng, owner[key], names)
        elif isinstance(owner[key], dict) and rng.random() < 0.9:
            owner[key][rng.choice([*names, "return", "*"])] = word(rng, names)
        else:
            owner[key] = rng.choice(VALUES)
    return "\n".join(f"{key} = {toml(value)}" for key, value in spec.items())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_spec_is_bound_or_refused(seed, tmp_path):
    rng, folder = random.Random(seed), shutil.copytree(
        KINDS, tmp_path / "specs", ignore=shutil.ignore_patterns("expected")
    )
    for number in range(20):
        path, name = rng.choice(SPECS), f"fuzzed{seed}_{number}"
        spec = write(folder / path.name, text := damaged(rng, path))
        status, printed = run("generate", spec, "--name", name, "-o", tmp_path, "--no-format")
        assert status in (0, 2) and "Traceback" not in printed, text
        if status == 0:
            for file in (tmp_path / name / path.stem).rglob("*.py*"):
                compile(file.read_text(), file, "exec")
            module = getattr(load(tmp_path, name), path.stem)
            assert all(hasattr(module, each) for each in module.__all__), text
            check_names(module)
            shutil.rmtree(tmp_path / name)
            for each in [each for each in sys.modules if each.partition(".")[0] == name]:
                del sys.modules[each]
