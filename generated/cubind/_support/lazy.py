"""What loads at first use: a module's names, a whole module, a method.

Type checkers see plain imports instead.
"""

from __future__ import annotations

import sys

from . import forks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping
    from typing import Any

_PLUMBING = {"TYPE_CHECKING", "annotations"}
_FUNCTION = type(lambda: None)
# Ours, because `sys.modules` is emptied at exit before the last `__del__` has run.
_IMPORTED: dict[str, Any] = {}


def import_module(name: str) -> Any:
    if name not in _IMPORTED:
        # Python would lock the module first, and its package may be importing it on another thread.
        if package := name.rpartition(".")[0]:
            import_module(package)
        with forks.delayed():
            __import__(name)
        _IMPORTED[name] = sys.modules[name]
    return _IMPORTED[name]


def _missing(module: str, name: str) -> AttributeError:
    return AttributeError(f"module {module!r} has no attribute {name!r}")


def adopt(module: str, name: str, value: Any) -> None:
    """Let reprs, messages and pickles find a function or class in its public module."""
    if isinstance(value, _FUNCTION | type) and value.__name__ == name:
        value.__module__ = module


def publish(
    namespace: dict[str, Any],
    files: Mapping[str, Collection[str]],
    modules: Collection[str] = (),
    made: Collection[str] = (),
    make: Callable[[str], Any] = str,
    fresh: Mapping[str, Callable[[], Any]] = {},
    unstarred: Collection[str] = (),
    reexported: Collection[str] = (),
) -> None:
    """Give a module `dir()`, `__all__`, and attributes that appear at first use.

    `files` lists names by the private submodule that has them, `modules` are public submodules,
    and the names in `made` come from `make`. Those in `fresh` are made anew each time, and
    `import *` leaves out the `unstarred`. The `reexported` are those of the package that this run
    time is in.
    """
    module = namespace["__name__"]
    if any("annotations" in names for names in (made, fresh, *files.values())):
        namespace.pop("annotations", None)  # of __future__
    defined = namespace.keys() - _PLUMBING

    def public() -> list[str]:
        names = defined.union(modules, made, fresh, reexported, *files.values())
        return sorted(name for name in names if name[0] != "_")

    def original(name: str) -> Any:
        """What the file has under that name, whatever has been patched into the module."""
        file = next(file for file, names in files.items() if name in names)
        found = vars(import_module(f"{module}.{file}"))
        # A file that is still loading may ask for one of its own earlier names.
        for each in files[file]:  # not over either namespace, to which other threads may add
            if each in found and each not in namespace:
                adopt(module, each, found[each])
                namespace.setdefault(each, found[each])
        if name not in found:
            raise _missing(module, name)
        return found[name]

    def __getattr__(name: str) -> Any:
        if name in fresh:
            return fresh[name]()
        if name in made:
            value = make(name)
        elif any(name in names for names in files.values()):
            value = original(name)
        elif name in modules:
            value = import_module(f"{module}.{name}")
        elif name in reexported:
            value = getattr(import_module(__name__.rpartition("._support")[0]), name)
        elif name == "__all__":
            hidden = {*unstarred, "set"}  # which would hide the builtin
            value = [each for each in public() if each not in hidden]
        else:
            raise _missing(module, name)
        return namespace.setdefault(name, value)

    namespace["_cubind_original"] = original
    namespace["__getattr__"] = __getattr__
    namespace["__dir__"] = lambda: [*public(), *(each for each in [*namespace] if each[:2] == "__")]


def lazy_module(source: str) -> Any:
    """An empty module, which takes on all of `source` when one of its names is first missed."""
    module = type(sys)(source)
    namespace = vars(module)

    def __getattr__(name: str) -> Any:
        if not name.startswith("__"):
            found = vars(import_module(source))
            namespace.update({key: found[key] for key in found if not key.startswith("__")})
            # CPython has no quick lookup in a module that has this function.
            # Without the GIL, another thread may have missed the name and not yet called it.
            if getattr(sys, "_is_gil_enabled", lambda: True)():
                namespace.pop("__getattr__", None)
        if name not in namespace:
            raise _missing(source, name)
        return namespace[name]

    namespace["__getattr__"] = __getattr__
    return module


class _Method:
    """Puts a module's function in its own place in the class, at first use."""

    __slots__ = ("_module", "_function", "_owner", "_name")

    def __init__(self, module: Any, function: str) -> None:
        self._module, self._function = module, function

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        function = self._module._cubind_original(self._function)
        if vars(self._owner).get(self._name) is self:
            setattr(self._owner, self._name, function)
        return function.__get__(instance, owner)

    # It passes for the function with tools that read the class's `__dict__`, as `mock` does.
    # They use `isinstance`, which asks this, and the type of functions cannot be subclassed.
    __class__ = _FUNCTION  # type: ignore[assignment]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__get__(None, self._owner), name)

    def __call__(self, /, *arguments: object, **named: object) -> object:
        return self.__get__(None, self._owner)(*arguments, **named)


class StaticMethod:
    """A module's function, which loads when it is first asked for."""

    def __init__(self, module: str, function: str) -> None:
        self._module, self._function = module, function

    def __get__(self, instance: object, owner: type) -> Any:
        function = getattr(import_module(self._module), self._function)
        if "." not in function.__qualname__:  # so that help and pickles find it in its class
            function.__qualname__ = f"{owner.__name__}.{self._function}"
            function.__module__ = owner.__module__
        return function


class Methods:
    """A module's functions as a class body names them, without loading them."""

    def __init__(self, module: object) -> None:
        self._module = module

    def __getattr__(self, name: str) -> _Method:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Method(self._module, name)
