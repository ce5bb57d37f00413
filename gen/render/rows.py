"""The rows of the run time's tables. Each is a dict, and leaves out what it need not say."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from ..identifiers import elided
from ..model import types
from ..model.cxx import Class, Group, Launcher, Overload, Pointer, Sources
from ..model.functions import Symbol
from ..model.library import Enum, Field, Form, Image, Imported, Older, Record, Variable
from ..syntax.type_codes import code, symbol

Row: TypeAlias = dict[str, Any]


def _said(**facts: object) -> Row:
    return {name: fact for name, fact in facts.items() if fact}


def _field(field: Field) -> Row:
    row: Row = {"offset": field.offset, "type": code(field.type)} | _said(
        count=field.count, default=field.default, since=field.since
    )
    return row | {"first_bit": field.bits[0], "width": field.bits[1]} if field.bits else row


def record(made: Record) -> Row:
    row: Row = {"c_name": made.c_name, "size": made.size, "alignment": made.alignment}
    fields = {field.name: _field(field) for field in made.fields}
    row |= _said(registers=made.registers, base=made.base) | {"fields": fields}
    aliases = {field.name: _field(field) for field in made.aliases}
    row |= _said(aliases=aliases, transparent=made.is_transparent, doc=made.comment)
    row |= _said(number=made.number, padding=made.padding, former_sizes=made.former_sizes)
    row |= _said(constructors={each.name: f"_{each.module}" for each in made.constructors})
    return row if made.data_size is None else row | {"data_size": made.data_size}


def enum(made: Enum) -> Row:
    row = {"c_name": made.c_name, "type": code(made.underlying), "members": made.members}
    return row | _said(doc=made.comment)


def images(every: Mapping[str, Image]) -> dict[str, Row]:
    return {
        name: {"type": code(each.type), "data": each.data.hex()} for name, each in every.items()
    }


def variable(name: str, made: Variable) -> Row:
    other = made.symbol if made.symbol != name else ""
    return {"type": code(made.type)} | _said(symbol=other, const=made.const)


def home(imported: Imported) -> str:
    """The module that has a class. One of this package starts with two dots."""
    library = f"{imported.package or '.'}.{imported.library}"
    return library if imported.is_handle else f"{library}._types"


def symbols(every: Iterable[Symbol]) -> dict[str, Row]:
    """For all but `int name(...)`."""
    rows = {}
    for each in every:
        other = symbol(each) if symbol(each) != each.attribute else ""
        result = code(each.result) if each.result != types.Integer(32, signed=True) else ""
        rows[each.attribute] = _said(symbol=other, result=result, errno=each.errno)
    return _said(**rows)


def older(known: Older) -> dict[str, list[Row]]:
    found: dict[str, dict[Form, list[tuple[int, ...]]]] = {}
    for version, forms in known.forms.items():
        for name, form in forms.items():
            found.setdefault(name, {}).setdefault(form, []).append(version)
    return {
        name: [
            _said(versions=tuple(those), refused=f.reason, symbol=f.symbol, lacking=dict(f.lacking))
            for f, those in found[name].items()
        ]
        for name in sorted(found)
    }


def sources(found: Sources | None, built: str) -> Row:
    """A shim that is `built` needs no header, so its package names no folder of this machine."""
    if found is None:
        return _said(built=built)
    if built:
        return {"built": built, "site_includes": found.site_includes}
    keys = "headers", "digest", "defines", "folders", "site_includes", "install"
    return {key: getattr(found, key) for key in keys} | _said(
        has_device_code=found.is_cuda, standard=found.standard
    )


def _overload(each: Overload) -> Row:
    row = {
        "cxx": elided(each.member.display),
        "parameters": {name: code(type_) for name, type_ in each.parameters.items()},
        **_said(explicit=each.member.explicit),
    }
    if each.member.refusal:
        return row | {"refusal": each.member.refusal}
    return {"thunk": each.thunk, **row, "result": code(each.result)}


def overloads(group: Group) -> list[Row]:
    return list(map(_overload, (*group.overloads, *group.refused)))


def launcher(made: Launcher) -> Row:
    parameters = {}
    for name, each in made.parameters.items():
        if isinstance(each, Pointer):
            row: Row = {"element": each.element or None, "written": not each.const}
            parameters[name] = row | _said(as_storage=each.is_loose)
        else:
            pointers = [
                {"offset": offset, "name": f"{name}.{path}", "element": element or None}
                for offset, (path, element) in made.inner[name].items()
            ]
            parameters[name] = {"type": code(each)} | _said(pointers=pointers)
    row = {"symbol": made.kernel.symbol, "parameters": parameters}
    return row | _said(instance=made.kernel.instance)


def cxx_class(cls: Class) -> Row:
    members = {n: {"kind": g.kind, "overloads": overloads(g)} for n, g in cls.groups.items()}
    row: Row = {"members": members}
    if cls.copying is not None:
        row["copying"] = {name: _overload(each) for name, each in cls.copying.items()}
    return row | _said(
        bases=dict(cls.bases),
        unbound=list(cls.unbound),
        length=cls.length,
        stands_for=cls.stands_for,
        by_keyword=cls.by_keyword,
        types=dict(cls.types),
        constants={n: {"type": code(t), "value": value} for n, (t, value) in cls.constants.items()},
        vtables=[{"offset": offset, "owner": owner} for offset, owner in cls.vtables],
    )
