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
from .parse import Parsed
from .probe import Probe, Unanswered
from .symbols import ALTERING, CONVENTIONS, VECTORS, Symbols

MAX_TYPE_PARTS = 10_000
_SIZE_WORDS = "sizeof char short int long unsigned float double".split()

# True with -fms-extensions, where a member with a type's name and none of its own is anonymous.
_HAS_NAMED_ANONYMOUS = "sizeof(struct { struct __probe_number; char last; }) > 1"


def _is_const(node: Any) -> bool:
    return _is_const(node.type) if isinstance(node, c_ast.ArrayDecl) else "const" in _quals(node)


def _quals(node: Any) -> list[str]:
    return getattr(node, "quals", None) or []


def _pointer(target: ir.Type, node: Any) -> ir.Pointer:
    return ir.Pointer(target, _is_const(node) or (isinstance(target, ir.Alias) and target.const))


class Converter:
    current: Parsed

    def __init__(self, probe: Probe, bound: Iterable[str], renamed: dict[str, str]) -> None:
        self.probe, self.symbols = probe, Symbols(probe, renamed)
        self.files = tuple(bound)
        self.records: dict[str, ir.Record] = {}
        self.enums: list[ir.Enum] = []
        self.typedefs: dict[str, ir.Typedef] = {}
        self.aliases: dict[str, ir.Alias] = {}
        self.skipped = self.symbols.skipped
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
        symbols = self.symbols
        return ir.Header(
            self.records,
            tuple(self.enums),
            self.typedefs,
            {name: f for name, f in symbols.functions.items() if name not in self.skipped},
            symbols.constants,
            {k: v for k, v in symbols.forwards.items() if symbols.functions[k].home == "header"},
            minor=frozenset(symbols.pointers),
            variables=symbols.variables,
            images=symbols.images,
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
                self.symbols.function(node.name, signature, node.storage, self.declaration, index)
                return
            const = _is_const(node.type) or (isinstance(type_, ir.Alias) and type_.const)
            static = "static" in node.storage
            self.symbols.variable(node.name, type_, const, static, self.declaration, index)

    def typedef(self, node: Any) -> None:
        name = node.name
        if name in self.typedefs:
            return
        type_ = self.type(node.type, f"(*({name} *)0)", name)
        self.check_depth(type_)
        if self.declaration.has(*CONVENTIONS) and not isinstance(type_, ir.RecordType):
            # Only an address, so that nothing is called through it in the wrong way.
            type_ = ir.Pointer(ir.Void()) if isinstance(type_, ir.Pointer) else ir.Void()
        target = ir.resolve(type_)
        record = self.records[target.key] if isinstance(target, ir.RecordType) else None
        if record and record.union and self.declaration.has("transparent_union"):
            record = self.records[record.key] = replace(record, transparent=True)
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
        if isinstance(node, c_ast.Enum) and node.name:
            return self.narrowed(self.bodies[id(node)], f"enum {node.name}", lvalue)
        return self.bodies[id(node)]

    def length(self, dim: Any, lvalue: str | None) -> int | None:
        if isinstance(dim, c_ast.Constant):
            return int(dim.value)
        if dim is not None and lvalue:
            return self.probe.number(f"sizeof({lvalue}) / (sizeof({lvalue}[0]) ?: 1)")
        # A parameter's cannot be measured, and may depend on another parameter.
        tokens = self.declaration.lengths.get(getattr(dim, "name", ""), ["*"])
        names = {each for each in tokens if each.isidentifier()}
        known = (name for enum in self.enums for name, _ in enum.members) if names else ()
        if tokens == ["*"] or names.difference(known, self.aliases, _SIZE_WORDS):
            return None
        return self.probe.number(f"({' '.join(tokens)})")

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
        if (
            lvalue
            and isinstance(target, ir.Scalar | ir.EnumType)
            and self.declaration.has(*ALTERING)
        ):
            # An enum is asked too, since the probe's answers may show that it is an integer.
            measured = scalars.measured(target, lvalue, self.probe)
            if isinstance(target, ir.Scalar):
                is_vector = self.declaration.has(*VECTORS) or getattr(measured, "length", 0) != 1
                return measured if is_vector else type_
        return self.narrowed(type_, name, lvalue) if isinstance(target, ir.EnumType) else type_

    def narrowed(self, enum: ir.Type, spelling: str, lvalue: str | None) -> ir.Type:
        """An enum, or the integer of another width that `mode` has made of it."""
        if not lvalue or not self.declaration.has("mode"):
            return enum
        measured = scalars.integer_like(lvalue, self.probe)
        return enum if measured.size == self.probe.number(f"sizeof({spelling})") else measured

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
            underlying = scalars.integer_like(lvalue, self.probe)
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
                transparent=union and self.declaration.has("transparent_union"),
            )
        return ir.RecordType(key)

    def members(self, node: Any) -> Iterator[Any]:
        for member in node.decls:
            inner = member.type
            if member.name or member.bitsize:
                yield member
            elif isinstance(inner, c_ast.Struct | c_ast.Union) and not inner.name:
                yield from self.members(inner)
            elif isinstance(named := ir.resolve(self.type(inner, None, "")), ir.RecordType):
                # Without the extension it may declare a tag, but no member.
                if self.probe.number(_HAS_NAMED_ANONYMOUS):
                    record = self.records[named.key]
                    yield from record.fields
                    yield from [ir.Field("", ir.Void(), 0)] if record.padding_bits else []

    def field(self, node: Any, lvalue: str, key: str, is_last: bool) -> ir.Field:
        """`node` is a member's, or a field that comes with an anonymous member of a named type."""
        name, outer = node.name, f"__typeof__({lvalue})"
        taken = node.type if isinstance(node, ir.Field) else None
        if (node.bits if taken else node.bitsize) is None:
            type_ = taken or self.type(node.type, f"{lvalue}.{name}", f"{key}.{name}")
            if isinstance(type_, ir.Array) and type_.length == 0 and is_last:  # GNU's spelling
                type_ = ir.Array(type_.element, None)
            return ir.Field(name, type_, self.probe.number(f"__builtin_offsetof({outer}, {name})"))
        ones = int.from_bytes(self.probe.image(outer, f"{{ .{name} = -1 }}"), "little")
        offset, shift = divmod((ones & -ones).bit_length() - 1, 8)
        type_ = taken or self.type(node.type, None, f"{key}.{name}")
        return ir.Field(name, type_, offset, (shift, ones.bit_count()))
