"""Writes a function's table, in the terms of `_support/call/tables.py`."""

import re

from ..model import expressions as tree
from ..model import kinds, results, rules, types
from ..model.expressions import RETURNED, Node
from ..model.functions import Check, Entry, Function, Release
from ..passes.expressions import ELEMENTS, HELPERS
from . import annotations, codes, expressions
from .expressions import literal
from .names import Names

_ARRAYS = {"device": "gpu.Array", "host": "call.HostArray", "memory": "gpu.AnyArray"}
_SIZED = {"device": "gpu.SizedArray", "host": "call.SizedHostArray", "memory": "gpu.SizedAnyArray"}


class _Table:
    def __init__(self, names: Names, function: Function | None = None) -> None:
        self.names, self.rules = names, function.rules if function else ()
        self.entries = function.entries if function else ()
        taken = {each.name for each in self.entries}
        # In an expression, `_` has the names that a parameter hides.
        self.within = Names.of(
            call="" if taken.isdisjoint({*HELPERS, "answer"}) else "_",
            **{name: f"_.{name}" if name in taken else name for name in ("library", "gpu")},
        )

    def make(self, cls: str, *given: object, **named: object) -> str:
        """A node is an expression. Trailing None and false options are left out."""
        room, _, name = cls.partition(".")
        parts = [self.text(each) for each in given]
        while parts and parts[-1] == "None":
            parts.pop()
        parts += [f"{key}={self.text(each)}" for key, each in named.items() if each]
        return f"{getattr(self.names, room).member(name)}({', '.join(parts)})"

    def text(self, value: object) -> str:
        return literal(self.expression(value)) if isinstance(value, Node) else str(value)

    def expression(self, node: Node) -> str:
        match node:
            case kinds.Length(array=array, optional=optional):
                return f"len({self.expression(array)}{' or ()' * optional})"
            case kinds.Part(holder=holder, part=part):
                return f"{self.expression(holder)}.{part}"
            case results.Snapshot(array=array):
                return f"tuple({self.expression(array)})"
            case results.Read(type=types.Enum(name=name), raw=raw):
                return f"{self.within.library.member(name)}({self.expression(raw)})"
            case results.Nullable(raw=raw, value=value):
                return f"{self.expression(value)} if {self.expression(raw)} else None"
        return expressions.write(node, self.within, self.expression)

    def cls(self, type_: types.Enum | types.Record | types.Handle) -> str:
        return self.names.library.member(type_.name)

    def codec(self, type_: types.Type) -> str:
        return f'{self.names.codec}("{codes.code(type_)}")'

    def attributes(self, table: str) -> tuple[str, str]:
        return str(self.names.codec), self.names.library.member(f"_{table}")

    def element(self, node: Node | None) -> str | None:
        """An element type stands for itself, so a parameter of such a name needs brackets."""
        match node:
            case tree.Literal(value=str(name)) if name in ELEMENTS:
                return literal(name)
            case tree.Variable(name=name) if name in ELEMENTS:
                return literal(f"({name})")
        return None if node in (None, tree.NONE) else self.text(node)

    # Parameters

    def value(self, kind: kinds.Kind, **options: object) -> str | None:
        match kind:
            case kinds.Number(type=types.Complex() | types.Array()):
                return self.make("call.Carried", self.codec(kind.type), **options)
            case kinds.Number():
                return self.make("call.Number", literal(codes.code(kind.type)), **options)
            case kinds.Enum():
                return self.make("call.Enum", self.cls(kind.type), **options)
            case kinds.Handle(is_event=True):
                return self.make("gpu.Event", self.cls(kind.type), **options)
            case kinds.Handle(also=also, changes=changes):
                classes = self.cls(kind.type), also and self.cls(also)
                return self.make("call.Handle", *classes, changes=changes, **options)
            case kinds.Text(width=width):
                return self.make("call.Text", width if width > 1 else None, **options)
            case kinds.CountedText() | kinds.Path() | kinds.Address() | kinds.Switch():
                return self.make(f"call.{type(kind).__name__}", **options)
            case kinds.Record(pad=pad, changes=changes, by_value=by_value):
                options |= {"by_value": by_value, "changes": changes, "pad": pad}
                return self.make("call.Record", self.cls(kind.type), **options)
            case kinds.Cell():
                return self.make("call.Cell", self.codec(kind.type), **options)
            case kinds.Sequence(element=element, length=length, at_least=least):
                options |= {"length": length, "at_least": least}
                return self.make("call.Sequence", self.codec(element), **options)
            case kinds.Options(key=key):
                return self.make("call.OptionMap", self.codec(key))
            case kinds.Attribute(table=table, key=key, many=many):
                return self.make("call.Attribute", *self.attributes(table), key, many=many)
            case kinds.Callback():
                return self.callback(kind)
            case kinds.UserData(callback_name=callback):
                return self.make("call.UserData", literal(callback))
            case kinds.Variadic(table=table, key=key, callbacks=callbacks):
                made = ", ".join(f"{keys}: {self.callback(each)}" for keys, each in callbacks)
                return self.make(
                    "call.Variadic", *self.attributes(table), key, made and f"{{{made}}}" or None
                )
        return None

    def callback(self, kind: kinds.Callback) -> str:
        arrays = (
            self.make(
                "call.CallbackArray",
                each.position,
                literal(
                    f"lambda {', '.join(each.parameters) or '*_'}: {self.expression(each.length)}"
                ),
                each.element and self.codec(each.element),
                text_width=each.text_width,
                read=not each.read and "False",
                written=each.written,
                optional=each.optional,
            )
            for each in kind.arrays
        )
        said = {
            key: getattr(kind, key) for key in "data pinned once hidden constants failed".split()
        }
        code = literal(codes.callback_code(kind.type))
        return self.make("call.Callback", self.names.codec, code, *arrays, **said)

    def array(self, entry: Entry, kind: kinds.Buffer, **options: object) -> str:
        element, length = self.element(kind.element), _length(kind)
        options["nbytes"] = None if length else kind.nbytes
        if kind.place == "device":
            options["as_storage"] = element and not kind.exact
        if entry.staged:
            given = (each.argument for each in self.entries)
            counts = (each.kind for each in given if isinstance(each, kinds.Converted))
            options["bounded"] = any(entry.name in getattr(each, "buffers", ()) for each in counts)
        return self.make(
            _ARRAYS[kind.place], element, length, written=kind.written, text=kind.text, **options
        )

    def memory(self, entry: Entry, kind: kinds.Kind, **options: object) -> str:
        match kind:
            case kinds.Buffer():
                return self.array(entry, kind, **options)
            case kinds.SizedBuffer(place=place, element=element, text=text, written=written):
                return self.make(_SIZED[place], self.element(element), written=written, text=text)
            case kinds.Operand(descriptor=descriptor, written=written):
                return self.make("gpu.Operand", descriptor, written=written, **options)
            case kinds.Extent(number=number, buffers=buffers, unit=unit, touches=touches):
                said = {
                    "unit": unit != tree.Literal(1) and unit,
                    "touches": not touches and "False",
                }
                return self.make("call.Count", self.value(number), *map(literal, buffers), **said)
            case kinds.PointerTable(handle, count, element, holds, written):
                given = handle, count, self.element(element), holds
                return self.make("gpu.PointerTable", *given, written=written, **options)
            case kinds.BufferList(sequence=listed, sizes=sizes, other_side=other):
                options |= {"length": listed.length, "at_least": listed.at_least}
                options |= {
                    "touches": not kind.touches and "False",
                    "other_side": other and literal(other),
                }
                return self.make(
                    "gpu.ArrayList",
                    self.codec(listed.element),
                    sizes,
                    written=kind.written,
                    **options,
                )
            case kinds.Scale(descriptor=descriptor):
                return self.make("gpu.Scale", descriptor)
            case kinds.Scalar(element, _, on_device, length, holds):
                given_ = self.element(element) or "(None)", on_device
                return self.make("gpu.Scalar", *given_, length=length, holds=holds, **options)
            case kinds.ScalarResult(kinds.Scalar(element, _, on_device, length), read):
                given_ = self.element(element) or "(None)", on_device
                return self.make("gpu.ScalarResult", *given_, length=length, read=read, **options)
            case kinds.KernelArguments(kernel=kernel):
                return self.make("gpu.KernelArguments", kernel)
            case kinds.Stream():
                chosen = any(
                    isinstance(e, rules.OnStream) and e.name == entry.name for e in self.rules
                )
                as_is = any(isinstance(each, rules.GivesStream) for each in self.rules)
                return self.make("gpu.Stream", as_is=as_is, chosen=chosen, **options)
        raise TypeError(f"{kind} has no entry in a table")

    def entry(self, entry: Entry) -> str:
        if not isinstance(entry.argument, kinds.Converted):
            return (
                self.make("call.Passed", value=entry.value) if entry.value else self.output(entry)
            )
        kind, optional = entry.argument.kind, entry.argument.optional
        options: dict[str, object] = {
            "value": entry.value,
            "becomes": entry.becomes,
            "measured": entry.measured,
        }
        options["optional"] = optional and (entry.unused or True)
        if optional and entry.unused == tree.Literal(False):
            options["optional"] = self.names.call.member("IF_EMPTY")
        if isinstance(kind, kinds.Cell):
            options["returned"] = entry.result is not None
        options |= {"written": True} if entry.written else {}
        made = self.value(kind, **options) or self.memory(entry, kind, **options)
        made += f".staged({', '.join(map(self.text, entry.staged))})" if entry.staged else ""
        made += f".aligned({self.text(entry.alignment)})" if entry.alignment else ""
        made += f".reports({self.expression(entry.reports)})" if entry.reports else ""
        if entry.in_place:
            output, *more = entry.in_place
            made += f".in_place({', '.join([self.expression(output), *map(self.text, more)])})"
        return made

    # Results

    def release(self, name: str) -> str | None:
        return self.names.library.member(f"_release_{name}") if name else None

    def reading(self, value: Node | None) -> str | None:
        match value:
            case results.Read(type=types.Enum() as type_):
                return self.cls(type_)
            case results.Read(type=types.Text()):
                return self.names.call.member("decode")
            case results.Read(type=types.Address()):
                return self.names.call.member("as_address")
            case results.Flag():
                return "bool"
            case results.Nullable(value=inner) | results.Holding(value=inner):
                return self.reading(inner)
            case results.Wrapped():
                return self.wrapped(value)
            case results.Freed(release=release, value=inner):
                return self.make("call.Freed", self.reading(inner), self.release(release))
            case results.Copied(element=element, count=count):
                return self.make("call.Copied", self.codec(element) if element else "(None)", count)
            case results.CopiedText(width=width, count=count):
                return self.make("call.CopiedText", count, width=width > 1 and width)
        return None

    def wrapped(self, made: results.Wrapped) -> str:
        given = annotations.class_of(made.of, self.names), self.release(made.release)
        said = {"within": made.parent, "with_parent": made.with_parent, "reused": made.reused}
        if not isinstance(made.of, types.Handle):
            return self.make(
                "gpu.Allocation", *given, nbytes=made.nbytes, stream=made.stream, **said
            )
        on_device = made.on_device is not None and str(made.on_device)
        return self.make(
            "call.Owned" if made.release else "call.Borrowed", *given, on_device=on_device, **said
        )

    def counted(self, count: Node | None, measured: bool) -> tuple[Node | None, dict[str, object]]:
        if isinstance(count, results.Filled):
            return count.count, {"within_room": literal(count.function), "measured": measured}
        return count, {"measured": measured}

    def output(self, entry: Entry) -> str:
        match entry.argument, entry.result:
            case kinds.Output(type=types.Record() as record), result:
                field = literal(result.field) if isinstance(result, results.Holding) else None
                given = self.cls(record), self.reading(result)
                return self.make("call.OutputRecord", *given, field=field, anyway=entry.anyway)
            case kinds.Output(type=types.Complex() | types.Array() as type_), _:
                return self.make("call.OutputValue", self.codec(type_))
            case kinds.Output(type=type_), None:
                return self.make("call.Counter", literal(codes.cell(type_)))
            case kinds.Output(type=type_), result:
                said = {"nullable": isinstance(result, results.Nullable), "anyway": entry.anyway}
                omit = entry.omit and literal(entry.omit)
                return self.make(
                    "call.Output",
                    literal(codes.cell(type_)),
                    self.reading(result),
                    omit=omit,
                    **said,
                )
            case kinds.OutputArray(element, room), results.Items() as items:
                count, options = self.counted(items.count, entry.measured)
                options |= {"within": items.parent, "as_list": items.is_list}
                return self.make("call.OutputArray", self.codec(element), room, count, **options)
            case kinds.OutputBytes(room), results.Characters(count, text):
                count, options = self.counted(count, entry.measured)
                return self.make("call.OutputBytes", room, count, text=text, **options)
            case kinds.OutputBytes(), results.NumberIn(element):
                return self.make("call.OutputNumber", self.element(element) or "(None)")
            case kinds.OutputAttribute(table, key, room), results.AttributeValue() as value:
                told = {"nbytes": value.nbytes, "count": value.count}
                return self.make("call.OutputAttribute", *self.attributes(table), key, room, **told)
            case kinds.OutputAttributes(table, keys), _:
                return self.make(
                    "call.OutputAttribute", *self.attributes(table), keys, several=True
                )
        raise TypeError(f"{entry} has no form in a table")

    def returns(self, value: Node) -> str:
        if isinstance(value, results.Ready):
            return self.make("call.Returns", of=value.succeeded)
        raw = value.raw if isinstance(value, results.Read) and value.raw != RETURNED else None
        nullable = isinstance(value, results.Nullable)
        return self.make("call.Returns", self.reading(value), of=raw, nullable=nullable)

    # Rules

    def fails(self, check: Check | None, has_statuses: bool) -> list[str]:
        """By default, the result of a library that has statuses is one, and zero is success."""
        if check is None:
            return [self.make("call.Fails", '""')] * has_statuses
        if check == Check(RETURNED, RETURNED):
            return []
        said = {"errno": check.errno, "remark": check.remark, "null_is_zero": check.null_is_zero}
        status = None if check.status == RETURNED else check.status
        return [
            self.make(
                "call.Fails",
                check.failed,
                status,
                is_status=not check.is_status and "False",
                **said,
            )
        ]

    def mapping(self, pairs: tuple[tuple[str, Node], ...]) -> str:
        return f"{{{', '.join(f'{literal(key)}: {self.text(each)}' for key, each in pairs)}}}"

    def rule(self, rule: Node) -> str:
        name = type(rule).__name__
        match rule:
            case (
                rules.AlwaysChecked()
                | rules.Keep()
                | rules.Share()
                | rules.HandOver()
                | rules.Register()
                | rules.Unregister()
            ):
                return self.make(f"call.{name}", *vars(rule).values())
            case rules.Required(parameter, condition, complaint):
                return self.make("call.Requires", condition, literal(f"{parameter} {complaint}"))
            case rules.Carries(parameter, others):
                return self.make("call.Carries", literal(parameter), *others)
            case rules.SameArrangement(sides) | rules.SameOrder(sides):
                return self.make(f"call.{name}", *map(literal, sides))
            case rules.Together(arrays, disjoint):
                return self.make("call.Together", *map(literal, arrays), disjoint=disjoint)
            case rules.Remember(holder, values):
                return self.make("call.Remember", holder, self.mapping(values))
            case rules.Consume(parameter, tag):
                return self.make(
                    "call.Consume", literal(parameter), tree.Literal(tag) if tag else None
                )
            case rules.FieldSizes(parameter, sizes, each, written):
                return self.make(
                    "gpu.FieldSizes",
                    literal(parameter),
                    self.mapping(sizes),
                    each=each and literal(each),
                    written=[*written],
                )
        given = (
            e
            for value in vars(rule).values()
            for e in (value if isinstance(value, tuple) else [value])
        )
        return self.make(f"gpu.{name}", *(literal(e) if isinstance(e, str) else e for e in given))


def _length(kind: kinds.Buffer) -> Node | None:
    """In elements, if its size in bytes is so many of its element type."""
    match kind.nbytes, kind.element:
        case tree.Binary("Mult", tree.HelperCall("itemsize", (kind.element,)), length), _:
            return length
        case tree.Binary("Mult", tree.Literal(int(size)), length), tree.Literal(str(name)):
            return length if re.fullmatch(rf"[a-z]+{8 * size}", name) and name in ELEMENTS else None
    return None


def describe(function: Function | Release, has_statuses: bool, names: Names) -> str:
    if isinstance(function, Release):
        table, owner = _Table(names), function.owner is not None and str(function.owner)
        made = table.make("call.release", indirect=function.indirect, owner=owner)
        found = table.fails(function.check, has_statuses)
    else:
        table = _Table(names, function)
        made = table.make("call.Table").removesuffix(")")
        made += ", ".join(f"{each.name}={table.entry(each)}" for each in function.entries) + ")"
        found = [*map(table.rule, function.rules), *table.fails(function.check, has_statuses)]
        found += (table.returns(each.made_by) for each in function.results if not each.name)
    return f"{made}.where({', '.join(found)})" if found else made
