"""How many functions the C module runs, when a call with made-up arguments is repeated."""

import itertools
import subprocess
import sys
import tempfile

from ..parameters.test_stubs import LIBRARIES
from .__main__ import REFUSALS, Trial
from .arguments import Arguments
from .libraries import Stub


def steps_in_python(stub, c_name, function):
    """Of the engine's `run`, `check` and `finish`."""
    seen, release = set(), getattr(stub.module, f"_release_{c_name}", None)

    def watch(frame, event, _):
        if frame.f_code.co_filename.endswith(f": {c_name}"):
            seen.add(frame.f_code.co_name)

    for member, is_plain in itertools.product((1, 0, 2, 3, 4, 5), (False, True)):
        trial = Trial(stub, c_name, Arguments(function, member, is_plain, release))
        try:
            trial.fitted(function)
            for array in trial.arguments.arrays().values():
                array.length = array.length or 1  # since an empty one is no usual argument
            trial.call(function)
            sys.setprofile(watch)
            trial.call(function)
            return seen | ({"run"} if release else set())
        except REFUSALS:
            continue
        finally:
            sys.setprofile(None)
    return {"run"}


def count(name):
    with tempfile.TemporaryDirectory() as folder:
        stubs = {each: Stub(each, folder) for each in {"driver", "runtime", name}}
        stub = stubs[name]
        named = ((c_name, each.get("python")) for c_name, each in stub.api["functions"].items())
        functions = {c_name: getattr(stub.module, python) for c_name, python in named if python}
        found = {each: steps_in_python(stub, each, functions[each]) for each in functions}
    left = [each for each, steps in found.items() if not steps.isdisjoint({"run", "check"})]
    print(len(found), len(found) - len(left), sum(not each for each in found.values()), *left)


def main():
    rows = {}
    for name in LIBRARIES:
        said = subprocess.check_output([sys.executable, "-m", __spec__.name, name], text=True)
        rows[name] = [*map(int, said.split()[:3])]
    rows["all"] = [*map(sum, zip(*rows.values(), strict=True))]
    for name, (total, called, whole) in rows.items():
        print(
            f"{name:10} {total:5}  called by C {called / total:4.0%}, wholly {whole / total:4.0%}"
        )


if __name__ == "__main__":
    count(sys.argv[1]) if sys.argv[1:] else main()
