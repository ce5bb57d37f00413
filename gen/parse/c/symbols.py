"""Collects functions, variables and the constants that are no macros, with their types."""

from dataclasses import replace

from ... import ir
from .declarations import Declaration, separated, unwrapped
from .macros import evaluate, image
from .preprocess import MACRO_MARK
from .probe import Probe

VECTORS = ("vector_size", "ext_vector_type")
ALTERING = ("mode", *VECTORS)
CONVENTIONS = ("ms_abi", "regcall", "vectorcall")

_STATED = ("access", "alloc_size", "malloc", "nonnull")
_NO_CONVENTION = "uses a calling convention that ctypes lacks"


def callee(call: list[str], parameters: list[str]) -> str:
    """The function that an expression gives exactly these parameters to, if it does no more."""
    call = unwrapped(call)
    if call[1:2] != ["("] or call[-1] != ")":
        return ""
    arguments = [unwrapped(each) for each in separated(call[2:-1])]
    return call[0] if arguments == ([[name] for name in parameters] or [[]]) else ""


class Symbols:
    def __init__(self, probe: Probe, renamed: dict[str, str]) -> None:
        self.probe, self.renamed = probe, renamed
        self.functions: dict[str, ir.Function] = {}
        self.forwards: dict[str, str] = {}
        self.variables: dict[str, ir.Variable] = {}
        self.constants: dict[str, ir.Constant] = {}
        self.images: dict[str, ir.Image] = {}
        self.skipped: dict[str, str] = {}
        self.inline_only: set[str] = set()
        self.pointers: set[str] = set()  # the constants that are text or an address

    def function(
        self, name: str, signature: ir.Signature, storage: list[str], at: Declaration, index: int
    ) -> None:
        earlier, attributes = self.functions.get(name), at.attributes.get(index, [])
        function = earlier or ir.Function(
            name, at.location, signature, self.renamed.get(name, name)
        )
        if not any(parameter.name for parameter in function.signature.parameters):
            function = replace(function, signature=signature) if signature.parameters else function
        if name.startswith(MACRO_MARK):
            function = replace(function, home="macro")
        elif "static" in storage or (at.body is not None and not earlier):
            function = replace(function, home="header")
            self.inline_only |= {name} if "static" not in storage else set()
        elif "extern" in storage and name in self.inline_only:
            function = replace(function, home="library")  # as in C99, this makes the symbol
        if at.has(*CONVENTIONS):
            self.skipped[name] = _NO_CONVENTION
        elif at.has(*ALTERING):
            self.skipped[name] = "an attribute changes a type in its prototype"
        self.functions[name] = replace(
            function,
            symbol=at.labels.get(index, function.symbol),
            deprecated=function.deprecated or any(a.name == "deprecated" for a in attributes),
            attributes=(*function.attributes, *(a for a in attributes if a.name in _STATED)),
        )
        if at.body and function.home == "header" and (target := self._target(signature, at.body)):
            self.forwards[name] = target

    def _target(self, signature: ir.Signature, body: list[str]) -> str:
        """The library's function that a body only forwards to, with no type changed."""
        returns = body[0] == "return"
        if body[-1] != ";" or not (returns or isinstance(ir.resolve(signature.result), ir.Void)):
            return ""
        name = callee(body[returns:-1], signature.names)
        target = self.functions.get(self.forwards.get(name, name))
        if target is None or target.home != "library" or name in signature.names:
            return ""
        is_alike = ir.plain(target.signature) == ir.plain(signature) and not signature.variadic
        return target.name if is_alike else ""

    def variable(
        self, name: str, type_: ir.Type, const: bool, static: bool, at: Declaration, index: int
    ) -> None:
        if isinstance(ir.resolve(type_), ir.Void):  # a function of a typedef that we gave up on
            self.skipped[name] = _NO_CONVENTION
        elif not static:
            symbol = at.labels.get(index, self.renamed.get(name, name))
            self.variables[name] = ir.Variable(name, at.location, type_, symbol, const)
        elif not self._constant(name, type_, const, at.initializers.get(index, []), at.location):
            self.skipped[name] = "a static variable, which no library exports"

    def _constant(
        self, name: str, type_: ir.Type, const: bool, given: list[str], where: ir.Location
    ) -> bool:
        resolved, value = ir.resolve(type_), None
        is_literal = bool(given) and unwrapped(given)[-1].endswith('"')
        if isinstance(resolved, ir.Scalar | ir.EnumType):
            value = evaluate([name], self.probe) if const else None
        elif is_literal and (const or (isinstance(resolved, ir.Pointer) and resolved.const)):
            value = evaluate(given, self.probe)
        elif const and isinstance(resolved, ir.Pointer):
            value = evaluate([name], self.probe)
        elif const and given and (found := image(type_, f"__typeof__({name})", given, self.probe)):
            self.images[name] = found
            return True
        if value is not None:
            if not isinstance(resolved, ir.Scalar | ir.EnumType):
                self.pointers.add(name)
            is_cast = isinstance(type_, ir.Alias) and isinstance(resolved, ir.Pointer)
            self.constants[name] = ir.Constant(
                name, where, value, ir.spell(type_) if is_cast else ""
            )
        return value is not None
