"""What a generated file calls the modules and helpers that it uses, and so what it imports."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

from ..identifiers import RESERVED, escaped
from ..model.functions import Function


@dataclass
class Alias:
    """A name that knows whether it has been written."""

    name: str
    used: bool = False

    def __str__(self) -> str:
        self.used = True
        return self.name

    def member(self, name: str) -> str:
        return f"{self}.{name}" if self.name else name


@dataclass(frozen=True)
class Names:
    library: Alias
    call: Alias
    gpu: Alias
    hints: Alias
    builtins: Alias
    table: Alias
    codec: Alias
    deprecated: Alias
    methods: Alias

    @classmethod
    def of(cls, **names: str) -> "Names":
        """Whatever is not named here is written with nothing before it."""
        return cls(*(Alias(names.get(each.name, "")) for each in fields(cls)))


def bare() -> Names:
    """For people to read."""
    return Names.of()


def in_stubs() -> Names:
    """A field or method may have any name, so these are out of the way."""
    return Names.of(gpu="_hints", hints="_hints", builtins="_builtins")


def in_functions(library: str, taken: Iterable[str]) -> Names:
    """The plain names, but for those that a function, parameter or method has."""
    wanted = {"call": "call", "gpu": "gpu", "hints": "hints", "deprecated": "deprecated"}
    wanted |= {name: f"_{name}" for name in ("table", "codec", "methods")}
    used, names = {*RESERVED, *taken, "annotations", "status", "address", "result", "errno"}, {}
    for key, name in {**wanted, "library": library}.items():
        used.add(name := escaped(name, used))
        names[key] = name
    return Names.of(**names)


def tables(functions: Iterable[Function], taken: Iterable[str]) -> dict[str, str]:
    """What a file calls each function's table, by the function's name."""
    used = {*taken, "_table", "_codec", "_methods", "_package", "__all__"}
    found = {}
    for function in functions:
        used.add(name := escaped(f"_{function.name}", used))
        found[function.name] = name
    return found
