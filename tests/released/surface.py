"""Lists what a program can use of a package: each public name, and how each callable is called.

`python surface.py > surface.txt`, with a release of cubind importable, records that release.
"""

import ctypes
import enum
import importlib
import inspect

MODULES = [
    "cubind",
    *(
        f"cubind.{name}{layer}"
        for name in ("cublas", "cublaslt", "cudnn", "driver", "nvrtc", "runtime")
        for layer in ("", ".raw")
    ),
    "cubind.cudnn.backend",
    "cubind.cutlass",
]
# What the standard library gives a class differs between versions of Python.
_INHERITED = {*dir(enum.IntEnum("Some", "ONE").ONE), *dir(ctypes.Structure), *dir(Exception)}
_PLUMBING = {"TYPE_CHECKING", "annotations"}


def signature(function):
    """Without annotations, which api.json has."""
    found = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return str(inspect.Signature(parameters))


def members(cls):
    names = [name for name in dir(cls) if name[0] != "_" and name not in _INHERITED]
    if hasattr(cls, "SIZEOF"):  # all records have the methods of Record
        names = [name for name in names if name in vars(cls) and name not in ("SIZEOF", "ALIGNOF")]
    return [*names, "__init__"] if inspect.isfunction(vars(cls).get("__init__")) else names


def public():
    """Each dotted name with its object."""
    for path in MODULES:
        module = importlib.import_module(path)
        for name in dir(module):
            if name[0] != "_" and name not in _PLUMBING:
                yield f"{path}.{name}", (value := getattr(module, name))
                if inspect.isclass(value) and not path.endswith(".raw"):
                    for member in members(value):
                        yield f"{path}.{name}.{member}", getattr(value, member)


def is_function(value):
    return inspect.isfunction(value) or inspect.ismethod(value)


if __name__ == "__main__":
    for name, value in public():
        print(name + signature(value) if is_function(value) else name)
