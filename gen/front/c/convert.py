"""Turns pycparser's trees into IR, with every number taken from the probe.

Each type is converted along with a C lvalue of that type, such as `(*(struct s *)0).rows[0]`.
That lets the probe measure types that have no name.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from pycparser import c_ast

from ... import ir
from ...errors import InputError
from . import scalars
from .declarations import MAX_NESTING, Declaration
from .macros import evaluate
from .parse import Parsed
from .probe import Probe, Unanswered

MAX_TYPE_PARTS = 10_000

_ALTERING = ("mode", "vector_size", "ext_vector_type")
_CONVENTIONS = ("ms_abi", "regcall", "vectorcall")


def _is_const(node: Any) -> bool:
    return _is_const(node.type) if isinstance(node, c_ast.ArrayDecl) else "const" in _quals(node)


def _quals(node: Any) -> list[str]:
    return getattr(node, "quals", None) or []


def _pointer(target: ir.Type, node: Any) -> ir.Pointer:
    return ir.Pointer(target, _is_const(node) or (isinstance(target, ir.Alias) and target.const))


class Converter:
    current: Parsed

    def __init__(self, probe: Probe, bound: Iterable[str], symbols: dict[str, str]) -> None:
        self.probe, self.symbols = probe, symbols
        self.files = tuple(bound)
        self.records: dict[str, ir.Record] = {}
        self.enums: list[ir.Enum] = []
        self.typedefs: dict[str, ir.Typedef] = {}
        self.aliases: dict[str, ir.Alias] = {}
        self.functions: dict[str, ir.Function] = {}
        self.constants: dict[str, ir.Constant] = {}
        self.skipped: dict[str, str] = {}
        self.inline_only: set[str] = set()
        self.objects: dict[str, ir.Type] = {}  # for typeof(name)
        self.bodies: dict[int, ir.Type] = {}  # declarators share the node of a definition
        self.depths: dict[str, int] = {}

    @property
    def declaration(self) -> Declaration:
        return self.current.declaration

    def convert(self, parsed: list[Parsed], unparsed: list[ir.Skipped]) -> ir.Header:
        for self.current in parsed:
            for index, node in enumerate(self.current.nodes):
                try:
                    self.declare(node, index)
                except Unanswered:
                    if self.declaration.bound:
                        name = node.name or getattr(node.type, "name", None) or "a type"
                        self.skipped[name] = "the compiler cannot measure its type"
        skipped = [ir.Skipped(*item) for item in self.skipped.items()]
        return ir.Header(
            self.records,
            tuple(self.enums),
            self.typedefs,
            {name: f for name, f in self.functions.items() if name not in self.skipped},
            self.constants,
            skipped=(*unparsed, *skipped),
            files=self.files,
        )

    def declare(self, node: Any, index: int) -> None:
        if isinstance(node, c_ast.Typedef):
            self.typedef(node)
        elif not node.name:
            self.type(node.type, None, "")
        else:
            callable_ = isinstance(node.type, c_ast.FuncDecl)
            type_ = self.type(node.type, None if callable_ else node.name, f"{node.name}.type")
            self.objects[node.name] = type_
            self.check_depth(type_)
            if not self.declaration.bound:
                return
            if isinstance(signature := ir.resolve(type_), ir.Signature):
                self.function(node, signature, index)
            else:
                self.variable(node, type_)

    def typedef(self, node: Any) -> None:
        name = node.name
        if name in self.typedefs:
            return
        type_ = self.type(node.type, f"(*({name} *)0)", name)
        self.check_depth(type_)
        if self.declaration.has(*_CONVENTIONS) and not isinstance(type_, ir.RecordType):
            # Only an address, so that nothing is called through it in the wrong way.
            type_ = ir.Pointer(ir.Void()) if isinstance(type_, ir.Pointer) else ir.Void()
        target = ir.resolve(type_)
        record = self.records[target.key] if isinstance(target, ir.RecordType) else None
        if record and record.size is not None and self.declaration.has("aligned"):
            alignment = self.probe.number(f"_Alignof({name})")
            if alignment != record.alignment:
                where = self.declaration.location
                self.records[name] = replace(
                    record, key=name, location=where, alignment=alignment, base=record.key
                )
                type_ = target = ir.RecordType(name)
        const = _is_const(node.type) or (isinstance(type_, ir.Alias) and type_.const)
        self.typedefs[name] = ir.Typedef(name, self.declaration.location, type_)
        self.aliases[name] = ir.Alias(name, target, const)

    def function(self, node: Any, signature: ir.Signature, index: int) -> None:
        declaration, name = self.declaration, node.name
        earlier = self.functions.get(name)
        if "static" in node.storage or (declaration.has_body and not earlier):
            self.skipped[name] = "defined in the header, so no library exports it"
            self.inline_only |= {name} if "static" not in node.storage else set()
        elif declaration.has(*_ALTERING):
            self.skipped[name] = "an attribute changes a type in its prototype"
        elif declaration.has(*_CONVENTIONS):
            self.skipped[name] = "uses a calling convention that ctypes lacks"
        elif "extern" in node.storage and name in self.inline_only:
            self.skipped.pop(name, None)  # as in C99, this declaration makes the symbol
        deprecated = "deprecated" in declaration.attributes.get(index, ())
        function = earlier or ir.Function(
            name, declaration.location, signature, self.symbols.get(name, name)
        )
        if not any(parameter.name for parameter in function.signature.parameters):
            function = replace(function, signature=signature) if signature.parameters else function
        self.functions[name] = replace(
            function,
            symbol=declaration.labels.get(index, function.symbol),
            deprecated=deprecated or function.deprecated,
        )

    def variable(self, node: Any, type_: ir.Type) -> None:
        arithmetic = isinstance(ir.resolve(type_), ir.Scalar | ir.EnumType)
        if "static" in node.storage and arithmetic and _is_const(node.type):
            if (value := evaluate([node.name], self.probe)) is not None:
                self.constants[node.name] = ir.Constant(node.name, self.declaration.location, value)
                return
        is_function = isinstance(ir.resolve(type_), ir.Void)
        self.skipped[node.name] = (
            "uses a calling convention that ctypes lacks" if is_function else "a variable"
        )

    def check_depth(self, type_: ir.Type) -> int:
        """How deeply the type nests, through typedefs and members."""
        deepest, pending, held = 0, [(type_, 0)], self.by_value(type_)
        for _ in range(MAX_TYPE_PARTS):
            if not pending:
                break
            part, depth = pending.pop()
            if part is held and isinstance(part, ir.RecordType):
                depth += self.depths.get(part.key, 0)
            deepest = max(deepest, depth)
            step = not isinstance(part, ir.Alias)
            pending += [(child, depth + step) for child in ir.children(part)]
        if pending or deepest > MAX_NESTING:
            raise InputError(
                f"{self.declaration.location}: a type nested deeper than the limit of "
                f"{MAX_NESTING}, or of more than {MAX_TYPE_PARTS} parts"
            )
        return deepest

    @staticmethod
    def by_value(type_: ir.Type) -> ir.Type:
        while isinstance(type_, ir.Alias | ir.Array):
            type_ = ir.children(type_)[0]
        return type_

    def type(self, node: Any, lvalue: str | None, key: str) -> ir.Type:
        """`key` is what a record or enum without a tag will go by."""
        match node:
            case c_ast.TypeDecl():
                return self.type(node.type, lvalue, key)
            case c_ast.IdentifierType():
                return self.named(node.names, lvalue)
            case c_ast.PtrDecl():
                target = self.type(node.type, lvalue and f"(*{lvalue})", key and f"{key}.target")
                return _pointer(target, node.type)
            case c_ast.ArrayDecl():
                element = self.type(node.type, lvalue and f"{lvalue}[0]", key and f"{key}.item")
                return ir.Array(element, self.length(node.dim, lvalue))
            case c_ast.FuncDecl():
                return self.signature(node)
        if id(node) not in self.bodies:
            define = self.enum if isinstance(node, c_ast.Enum) else self.record
            self.bodies[id(node)] = define(node, lvalue, key)
        return self.bodies[id(node)]

    def length(self, dim: Any, lvalue: str | None) -> int | None:
        if isinstance(dim, c_ast.Constant):
            return int(dim.value)
        if dim is None or lvalue is None:
            return None
        return self.probe.number(f"sizeof({lvalue}) / (sizeof({lvalue}[0]) ?: 1)")

    def named(self, names: list[str], lvalue: str | None) -> ir.Type:
        name = names[0]
        if name in self.current.typeofs:
            return self.type(self.current.typeofs[name], lvalue, "")
        if operand := self.declaration.typeofs.get(name):
            if len(operand) == 1 and operand[0] in self.objects:
                return self.objects[operand[0]]
            lvalue = lvalue or f"(*(__typeof__({' '.join(operand)}) *)0)"
            return scalars.measured(None, lvalue, self.probe)
        type_ = self.aliases.get(name) or scalars.named(names, self.probe)
        target = ir.resolve(type_)
        if lvalue and isinstance(target, ir.Scalar) and self.declaration.has(*_ALTERING):
            return scalars.measured(target, lvalue, self.probe)
        return type_

    def signature(self, node: Any) -> ir.Signature:
        result = self.type(node.type, None, "")
        if node.args is None:  # `int f();` says nothing of the parameters
            return ir.Signature(result, (), variadic=True)
        parameters = []
        for item in node.args.params:
            if isinstance(item, c_ast.ID):
                raise InputError(f"{self.declaration.location}: unknown type name '{item.name}'")
            if not isinstance(item, c_ast.EllipsisParam):
                parameters.append(self.parameter(item))
        variadic = len(parameters) < len(node.args.params)
        return ir.Signature(
            result,
            tuple(p for p in parameters if not isinstance(ir.resolve(p.type), ir.Void)),
            variadic,
        )

    def parameter(self, node: Any) -> ir.Parameter:
        name, type_ = node.name or "", self.type(node.type, None, "")
        target = ir.resolve(type_)
        if isinstance(target, ir.Signature):
            return ir.Parameter(name, ir.Pointer(type_))
        if isinstance(target, ir.Array) and not target.vector:
            const = _is_const(node.type) or (isinstance(type_, ir.Alias) and type_.const)
            return ir.Parameter(name, ir.Pointer(target.element, const), True, target.length)
        return ir.Parameter(name, type_)

    def enum(self, node: Any, lvalue: str | None, key: str) -> ir.Type:
        if node.name:
            key = f"enum {node.name}"
            lvalue = f"(*({key} *)0)"
        if node.values is None:
            return ir.EnumType(key)
        members = tuple((e.name, self.probe.integer(e.name)) for e in node.values.enumerators)
        if lvalue:
            signed = self.probe.number(f"(__typeof__({lvalue}))-1 < 0")
            underlying = scalars.integer(self.probe.number(f"sizeof({lvalue})"), bool(signed))
        else:
            wide = any(not -(1 << 31) <= value < 1 << 32 for _, value in members)
            underlying = scalars.integer(8 if wide else 4, any(v < 0 for _, v in members))
        self.enums.append(ir.Enum(key, self.declaration.location, underlying, members))
        return ir.EnumType(key) if key else underlying

    def record(self, node: Any, lvalue: str | None, key: str) -> ir.Type:
        union, where = isinstance(node, c_ast.Union), self.declaration.location
        if node.name:
            key = f"{'union' if union else 'struct'} {node.name}"
            lvalue = f"(*({key} *)0)"
        key = key or f"{where.file}:{where.line}.unnamed"
        self.records.setdefault(key, ir.Record(key, where, union=union))
        if node.decls is not None and lvalue:
            members = list(self.members(node))
            fields = tuple(self.field(m, lvalue, key, m is members[-1]) for m in members if m.name)
            if self.declaration.has("scalar_storage_order"):
                self.skipped[f"the fields of {key}"] = "they have a byte order of their own"
                fields = ()
            self.depths[key] = 1 + max((self.check_depth(f.type) for f in fields), default=0)
            self.records[key] = ir.Record(
                key,
                where,
                self.probe.number(f"sizeof({lvalue})"),
                self.probe.number(f"__alignof__(__typeof__({lvalue}))"),
                fields,
                union,
                padding_bits=len(fields) < len(members),
            )
        return ir.RecordType(key)

    def members(self, node: Any) -> Iterator[Any]:
        for member in node.decls:
            inner = member.type
            if member.name or member.bitsize:
                yield member
            elif isinstance(inner, c_ast.Struct | c_ast.Union) and not inner.name:
                yield from self.members(inner)
            elif not isinstance(inner, c_ast.IdentifierType):
                self.type(inner, None, "")  # declares a tag or enumerators, but no member

    def field(self, node: Any, lvalue: str, key: str, is_last: bool) -> ir.Field:
        name, outer = node.name, f"__typeof__({lvalue})"
        if node.bitsize is None:
            type_ = self.type(node.type, f"{lvalue}.{name}", f"{key}.{name}")
            if isinstance(type_, ir.Array) and type_.length == 0 and is_last:  # GNU's spelling
                type_ = ir.Array(type_.element, None)
            return ir.Field(name, type_, self.probe.number(f"__builtin_offsetof({outer}, {name})"))
        ones = int.from_bytes(self.probe.image(outer, f"{{ .{name} = -1 }}"), "little")
        offset, shift = divmod((ones & -ones).bit_length() - 1, 8)
        type_ = self.type(node.type, None, f"{key}.{name}")
        return ir.Field(name, type_, offset, (shift, ones.bit_count()))
