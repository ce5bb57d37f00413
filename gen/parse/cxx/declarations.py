"""What a C++ header declares outside its classes: `extern "C"` functions, kernels, plain types."""

from collections.abc import Iterator
from typing import Any

from clang.cindex import AvailabilityKind, CursorKind, LinkageKind, TypeKind

from ... import ir
from .c_types import CTypes, NotC, is_like_c
from .constants import value_of
from .kernels import pointers_in, shown, symbol_of, target_of
from .parser import is_for_device, is_kernel
from .records import Layouts, enum_of, location
from .scopes import CLASSES, Names, is_global, is_member, qualified
from .spelling import key_of

_TYPEDEFS = (CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL)
NOT_LISTED = "the spec has `cxx.functions`, and it is not among them"
NOT_INLINE = 'neither inline nor `extern "C"`; `cxx.functions` binds its definition'
NOT_C = 'not a library\'s `extern "C"`, and not defined in the header'


def is_c_function(cursor: Any) -> bool:
    if cursor.kind != CursorKind.FUNCTION_DECL or is_kernel(cursor) or is_for_device(cursor):
        return False
    return not cursor.mangled_name.startswith("_Z")


def is_inline(cursor: Any) -> bool:
    """Whether it is a function that each program which includes the header has for itself."""
    if cursor.kind != CursorKind.FUNCTION_DECL or is_kernel(cursor) or is_for_device(cursor):
        return False
    definition = cursor.get_definition()
    return bool(definition) and (
        definition.is_function_inlined() or cursor.linkage != LinkageKind.EXTERNAL
    )


def is_function(cursor: Any) -> bool:
    """Outside a class, and no operator."""
    kinds = CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE
    return cursor.kind in kinds and cursor.spelling.isidentifier() and not is_member(cursor)


def _values(cursors: list[Any]) -> Iterator[Any]:
    for cursor in cursors:
        if cursor.kind == CursorKind.VAR_DECL and not is_member(cursor):
            yield cursor
        elif cursor.kind == CursorKind.ENUM_DECL and not cursor.is_scoped_enum():
            if cursor.is_anonymous() or is_global(cursor):  # others are known by their enum
                yield from _enumerators(cursor)


def _enumerators(enum: Any) -> list[Any]:
    return [each for each in enum.get_children() if each.kind == CursorKind.ENUM_CONSTANT_DECL]


def _mentioned(type_: Any) -> Iterator[Any]:
    """The types that the members of a class take and give."""
    for method in type_.get_methods():
        for each in (method.result_type, *(p.type for p in method.get_arguments())):
            each = each.get_canonical()
            yield each.get_pointee() if each.kind == TypeKind.LVALUEREFERENCE else each


class Declarations:
    """It adds to `layouts` the classes that it meets, so its result is final only after that."""

    def __init__(self, layouts: Layouts, cursors: list[Any]) -> None:
        self.value_name = Names(_values(cursors))
        self.kernel_name = Names(filter(is_kernel, filter(is_function, cursors)))
        self.layouts, self.types = layouts, CTypes(layouts)
        self.functions: dict[str, ir.Function] = {}
        self.variables: dict[str, ir.Variable] = {}
        self.constants: dict[str, ir.Constant] = {}
        self.kernels: dict[str, ir.Kernel] = {}  # by symbol, and by name if that has two
        self.skipped: dict[str, str] = {}
        self.classes: list[str] = []  # those that the header has, though nothing asked for them

    def add_classes(self, cursors: list[Any]) -> None:
        """Every class that is no template's, with the header's structs that its members use."""
        whole = [each for each in cursors if each.kind in CLASSES and each.is_definition()]
        own = {key_of(each.type) for each in whole}
        for cursor in (each for each in whole if not is_like_c(each) and not each.is_anonymous()):
            used = (t for t in _mentioned(cursor.type) if t.kind == TypeKind.RECORD)
            for type_ in (cursor.type, *(each for each in used if key_of(each) in own)):
                if reason := self.layouts.attempt(type_):
                    self.skipped[key_of(type_)] = reason
                    break
                self.classes.append(key_of(type_))
        for cursor in (each for each in cursors if each.kind == CursorKind.CLASS_TEMPLATE):
            self.skipped[qualified(cursor)] = "a template; --type or `cxx.types` names an instance"

    def add(self, cursor: Any, with_c: bool) -> None:
        """Without `with_c`, only a kernel is bound, with the types that it needs."""
        try:
            if is_function(cursor):
                self._function(cursor)
            elif not with_c:
                return
            elif cursor.kind == CursorKind.VAR_DECL and not is_member(cursor):
                self._variable(cursor)
            elif cursor.kind in _TYPEDEFS and is_global(cursor):
                self.types.typedef(cursor)
            elif cursor.kind == CursorKind.ENUM_DECL:
                self._enum(cursor)
            elif cursor.kind in CLASSES and is_global(cursor) and not cursor.is_anonymous():
                self.types.convert(cursor.type, cursor, is_held=False)
        except NotC as reason:
            self.skipped[qualified(cursor)] = str(reason)

    def _function(self, cursor: Any) -> None:
        name = qualified(cursor)
        if is_kernel(cursor) and cursor.kind == CursorKind.FUNCTION_DECL:
            self.kernel(self.kernel_name(cursor), cursor)
        elif is_kernel(cursor):
            self.skipped[name] = "a kernel's template; --kernel or `cxx.kernels` names an instance"
        elif is_for_device(cursor):
            self.skipped[name] = ir.FOR_DEVICE
        elif cursor.kind == CursorKind.FUNCTION_TEMPLATE:
            self.skipped[name] = "a template; `cxx.functions` names its calls"
        elif is_inline(cursor):
            self.skipped[name] = NOT_LISTED
        elif not is_c_function(cursor):
            self.skipped[name] = NOT_INLINE if cursor.get_definition() else NOT_C
        elif cursor.spelling not in self.functions:
            type_ = cursor.type
            is_written_out = type_.kind == TypeKind.FUNCTIONPROTO
            self.functions[cursor.spelling] = ir.Function(
                cursor.spelling,
                location(cursor),
                self.types.signature(type_ if is_written_out else type_.get_canonical(), cursor),
                cursor.mangled_name,
                cursor.availability == AvailabilityKind.DEPRECATED,
            )

    def _enum(self, cursor: Any) -> None:
        if is_global(cursor) or not cursor.is_anonymous():
            self.types.enum(cursor)
            return
        members = enum_of("", cursor, self.layouts.underlying(cursor)).members
        for each, (_, value) in zip(_enumerators(cursor), members, strict=True):
            self._constant(each, value)

    def _constant(self, cursor: Any, value: int | float | str | bytes) -> None:
        name = self.value_name(cursor)
        self.constants.setdefault(name, ir.Constant(name, location(cursor), value))

    def _variable(self, cursor: Any) -> None:
        name, const = cursor.spelling, cursor.type.get_canonical().is_const_qualified()
        if const and (value := value_of(cursor)) is not None:
            self._constant(cursor, value)
        elif is_for_device(cursor):
            self.skipped[qualified(cursor)] = ir.FOR_DEVICE
        elif cursor.linkage == LinkageKind.EXTERNAL and cursor.mangled_name == name:
            type_ = self.types.convert(cursor.type, cursor, f"{name}.type")
            self.variables[name] = ir.Variable(name, location(cursor), type_, name, const)
        else:
            self.skipped[qualified(cursor)] = "neither a number nor a variable that C could name"

    def kernel(self, name: str, cursor: Any, instance: str = "") -> None:
        if "_GLOBAL__N_" in (symbol := symbol_of(cursor)):
            raise NotC("a kernel in a namespace with no name has a symbol that only nvcc knows")
        declared = list(cursor.get_arguments())
        parameters = tuple(ir.Parameter(p.spelling, self._argument(p)) for p in declared)
        inner = tuple(tuple(pointers_in(p.type, self.layouts.convert)) for p in declared)
        called = instance if instance and "(" not in instance else qualified(cursor)
        display = f"{called}({', '.join(map(shown, declared))})"
        signature = ir.Signature(ir.Void(), parameters)
        found = ir.Kernel(name, location(cursor), signature, symbol, display, instance, inner)
        earlier = self.kernels.get(symbol)
        if earlier and earlier.instance:
            self.kernels[f"{symbol} {name}"] = found
        elif not earlier or instance or not any(p.name for p in earlier.signature.parameters):
            self.kernels[symbol] = found

    def _argument(self, parameter: Any) -> ir.Type:
        """What a pointer leads to is on the device, so only its name is wanted."""
        type_ = parameter.type.get_canonical()
        if type_.kind in (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY, TypeKind.POINTER):
            target = type_.get_pointee() if type_.kind == TypeKind.POINTER else type_.element_type
            element = target_of(target, self.layouts.convert)
            return ir.Pointer(element, target.is_const_qualified() or _has_const_items(type_))
        if type_.kind in (TypeKind.LVALUEREFERENCE, TypeKind.RVALUEREFERENCE):
            raise NotC("a kernel that takes a reference")
        return self.types.convert(parameter.type, parameter)

    def header(self) -> ir.Header:
        """In C++ a tag is a type's name too."""
        types, tags = self.types, dict[str, ir.Typedef]()
        every: list[ir.Record | ir.Enum] = [*types.records.values(), *types.enums.values()]
        for each in every:
            kind, _, tag = each.key.partition(" ")
            is_opaque = isinstance(each, ir.Record) and not each.size
            if tag.isidentifier() and tag not in self.functions and not is_opaque:
                named = ir.EnumType(each.key) if kind == "enum" else ir.RecordType(each.key)
                tags[tag] = ir.Typedef(tag, each.location, named)
        return ir.Header(
            types.records,
            tuple(types.enums.values()),
            types.typedefs | {name: t for name, t in tags.items() if name not in types.typedefs},
            self.functions,
            self.constants,
            variables=self.variables,
            skipped=tuple(ir.Skipped(*each) for each in self.skipped.items()),
            kernels=tuple(self.kernels.values()),
            spellings=types.spellings,
        )


def _has_const_items(type_: Any) -> bool:
    return type_.kind != TypeKind.POINTER and bool(type_.spelling.startswith("const "))
