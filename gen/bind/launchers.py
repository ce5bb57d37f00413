"""The Python face of kernels: a name for each, and a type for each of its parameters."""

from .. import ir
from ..identifiers import escaped, is_name
from ..model.cxx import Launcher, Pointer
from ..model.types import Type, Void
from ..parse import cuda
from ..resolve.findings import Finding, Skipped, Unbindable
from ..resolve.types import Types

# The keywords of every launcher, and the other members of their class.
_KEYWORDS = "self grid block cluster shared_memory stream cooperative programmatic".split()
_MEMBERS = ("close", "from_file", "from_source")


def _element(target: ir.Type) -> str:
    match target:
        case ir.Scalar(kind="bool"):
            return "bool"
        case ir.Scalar(kind="int" | "uint" | "float" as kind, size=1 | 2 | 4 | 8 as size):
            return f"{kind}{8 * size}"
        case ir.Blob(spelling=name):
            return cuda.NUMBERS.get(name, "")
        case ir.Array(element=element):
            return _element(element)
    return ""


def _parameter(types: Types, type_: ir.Type) -> Type | Pointer:
    if isinstance(type_, ir.Pointer):
        return Pointer(_element(type_.target), type_.const, isinstance(type_.target, ir.Array))
    if isinstance(ir.resolve(type_), ir.Blob) or (stored := types.stored(type_)) == Void():
        raise Unbindable(f"{ir.spell(type_)} has no Python type")
    return stored


def _inner(pointers: tuple[ir.Field, ...]) -> dict[int, tuple[str, str]]:
    """In a class, a pointer to bytes is to anything."""
    found = {}
    for each in pointers:
        element = _element(each.type.target) if isinstance(each.type, ir.Pointer) else ""
        found[each.offset] = each.name, "" if element in ("int8", "uint8") else element
    return found


def _launcher(types: Types, name: str, kernel: ir.Kernel) -> Launcher:
    parameters: dict[str, Type | Pointer] = {}
    declared = [each.name for each in kernel.signature.parameters]
    for position, each in enumerate(kernel.signature.parameters):
        bare = each.name.strip("_") if is_name(each.name.strip("_")) else f"arg{position}"
        others = (other for other in declared if other != each.name)
        taken = [*parameters, *others, *_KEYWORDS]
        parameters[escaped(bare, taken)] = _parameter(types, each.type)
    inner = dict(zip(parameters, map(_inner, kernel.inner), strict=True))
    return Launcher(name, kernel, parameters, inner)


def build_launchers(types: Types) -> tuple[tuple[Launcher, ...], list[Finding]]:
    source, found = types.source, dict[str, Launcher]()
    findings: list[Finding] = []
    for kernel in sorted(source.header.kernels, key=lambda each: not each.instance):
        if kernel.instance:
            source.identifier(kernel.name, "cxx", "kernels", kernel.name)
        name = escaped(kernel.name, _MEMBERS)
        try:
            if name in found or not is_name(name) or name[0] == "_":
                raise Unbindable("its name is not free; --kernel or `cxx.kernels` gives it another")
            found[name] = _launcher(types, name, kernel)
        except Unbindable as reason:
            findings.append(Skipped(kernel.display, str(reason)))
    return tuple(found.values()), findings
