"""Builds every table of a library, and finds each name that its code would look up."""

import builtins
import dis
import importlib
import inspect
import itertools
import pkgutil

_MODULES = "call", "gpu", "_call", "_gpu", "_package", "library", "_"


def _nested(code):
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _nested(constant)


def _look_up(whole, names, package):
    known, count = vars(builtins) | names, 0
    for code in _nested(whole):
        for step, following in itertools.pairwise(dis.get_instructions(code)):
            if step.opname == "LOAD_GLOBAL":
                value, count = known[step.argval], count + 1
                is_read = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
                if is_read and (step.argval in _MODULES or value is package):
                    assert hasattr(value, following.argval), code
    return count


def _tables(module):
    """As they are before their first call, so from a new copy of the module."""
    exec(module.__loader__.get_code(module.__name__), copy := dict(vars(module)))
    for value in copy.values():
        if inspect.isfunction(value) and value.__code__.co_name == "first":
            yield value.__wrapped__()


def check_names(package):
    """How many it has found."""
    count = 0
    for found in [None, *pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]:
        module = importlib.import_module(found.name) if found else package
        # Not what `__getattr__` has put there for an earlier test.
        lazy = set(package.__all__) - {"Error"} if module is package else set()
        names = {k: v for k, v in vars(module).items() if k not in lazy}
        count += _look_up(module.__loader__.get_code(module.__name__), names, package)
        if module.__name__.startswith(f"{package.__name__}._functions.") and "_table" in names:
            for table in _tables(module):
                engine = inspect.getmodule(type(target := module._table.target("f")))
                run = engine.in_python(table, target)
                count += _look_up(run.__code__, run.__globals__, package)
    return count
