"""Finds the opaque types, and the functions that create and destroy them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from .. import ir
from ..model import types
from ..spec.schema import Handle
from .findings import Fault, Finding
from .naming import Claims, Owners
from .source import Source


@dataclass(frozen=True)
class HandleType:
    name: str
    c_name: str
    tag: str
    spec: Handle
    declared_here: bool
    create: str = ""  # C functions
    destroy: str = ""
    storage: str = ""  # the key of the record that the caller allocates for it, if any

    @property
    def type(self) -> types.Handle:
        return types.Handle(self.name, self.spec.stream)


@dataclass(frozen=True)
class Handles:
    by_name: Mapping[str, HandleType]  # by their C names
    typedefs: Mapping[str, str]  # a typedef that is itself the handle -> its C name
    targets: Mapping[str, str]  # a record's key, or a typedef of void -> the C name
    owners: Owners
    findings: tuple[Finding, ...] = ()

    @cached_property
    def by_type(self) -> Mapping[object, HandleType]:
        return {each.type: each for each in self.by_name.values()}

    def of(self, type_: ir.Type) -> HandleType | None:
        if isinstance(type_, ir.Alias) and type_.name in self.typedefs:
            return self.by_name[type_.name]
        key = _target_key(type_)
        return self.by_name[self.targets[key]] if key in self.targets else None

    def owner_position(self, destroy: ir.Function) -> int | None:
        """Of the other handle, in a destroy function that takes its owner too."""
        found = [self.of(each.type) for each in destroy.signature.parameters]
        if len(found) != 2 or None in found or found[0] == found[1]:
            return None
        ended = [each and each.destroy == destroy.name for each in found]
        return ended.index(False) if True in ended else None

    def made_by(self, function: ir.Function) -> list[HandleType]:
        """Those that a function has a pointer to write to."""
        found = []
        for parameter in function.signature.parameters:
            pointer = ir.resolve(parameter.type)
            if isinstance(pointer, ir.Pointer) and not pointer.const and not parameter.array:
                found.append(self.of(pointer.target))
        return [handle for handle in found if handle]


def _record_behind(type_: ir.Type) -> str:
    target = ir.resolve(ir.pointee(type_) or ir.Void())
    return target.key if isinstance(target, ir.RecordType) else ""


def _target_key(type_: ir.Type) -> str:
    match ir.pointee(type_):
        case ir.Alias(name=name, target=ir.Void()):
            return f"void {name}"
    return _record_behind(type_)


def creates(source: Source, handles: Handles, function: ir.Function) -> bool:
    return "create" in source.stems.lower(function.name) and len(handles.made_by(function)) < 2


def _in_spec(source: Source, name: str) -> tuple[str, ir.Location] | None:
    """The key of what an entry of [handles] points at, and where the header declares that name."""
    if typedef := source.header.typedefs.get(name):
        match ir.resolve(typedef.type):
            case ir.Void():
                return f"void {name}", typedef.location
            case ir.RecordType(key=key) as whole if source.is_complete(whole):
                return key, typedef.location
        return _record_behind(typedef.type), typedef.location
    record = source.header.records.get(f"struct {name}")
    return (record.key, record.location) if record else None


def _incomplete(source: Source) -> Iterator[tuple[str, str, ir.Location]]:
    """Each pointer to an incomplete record in a prototype: its name, that key, and where it is."""
    header = source.header
    for part in (e for function in header.functions.values() for e in ir.walk(function.signature)):
        if (key := _record_behind(part)) and not source.is_complete(ir.RecordType(key)):
            named = part if isinstance(part, ir.Alias) else ir.pointee(part)
            if isinstance(named, ir.Alias):
                yield named.name, key, header.typedefs[named.name].location
            else:
                yield key.rpartition(" ")[2], key, header.records[key].location


def find_handles(source: Source, owners: Owners, addresses: Collection[str] = ()) -> Handles:
    """`addresses` are entries of [handles] to leave as plain pointers."""
    header, claims = source.header, Claims(owners)
    by_name: dict[str, HandleType] = {}
    typedefs: dict[str, str] = {}
    targets: dict[str, str] = {}

    def add(c_name: str, key: str, where: ir.Location) -> None:
        name = source.renamed(source.words.capitalized(c_name), c_name)
        if key and claims.owners.get(name) == key and key != c_name:  # its record's
            name += "Handle"
        if not claims.take(name, c_name):
            return
        typedef = header.typedefs.get(c_name)
        if typedef and not isinstance(ir.resolve(typedef.type), ir.RecordType | ir.Void):
            typedefs[c_name] = c_name
        if key:
            targets[key] = c_name
        if key or c_name in typedefs:
            spec, here = source.spec.handles.get(c_name, Handle()), where.path in header.files
            storage = key if source.is_callers_storage(c_name) else ""
            by_name[c_name] = HandleType(name, c_name, key or c_name, spec, here, storage=storage)

    for name in source.spec.handles:
        if name in addresses:
            why = "roles call it an `address`, or call it `owned` though nothing destroys it"
            claims.findings.append(Fault(f"{name} is no handle, since {why}", ("handles", name)))
        elif declared := _in_spec(source, name):
            add(name, *declared)
        else:
            claims.findings.append(source.unmatched(name, header.typedefs, ("handles", name)))
    for c_name, key, where in _incomplete(source):
        if key not in targets:
            add(c_name, key, where)
    found = Handles(by_name, typedefs, targets, claims.owners)
    findings = (*claims.findings, *_entries(source, found))
    return replace(found, by_name=_with_lifetimes(source, found), findings=findings)


def _entries(source: Source, handles: Handles) -> Iterator[Finding]:
    for name, spec in source.spec.handles.items():
        if name not in handles.by_name and name in handles.owners.values():
            yield Fault(f"no function takes or gives a {name} *", ("handles", name), True)
        for key, function in (("create", spec.create), ("destroy", spec.destroy)):
            keys = "handles", name, key
            if function and spec.borrowed:
                yield Fault(f"`{key}` has no effect, since {name} is borrowed", keys)
            elif function and name in handles.by_name and not source.function(function):
                yield source.unmatched(function, source.header.functions, keys)


def _with_lifetimes(source: Source, handles: Handles) -> dict[str, HandleType]:
    creators: dict[str, list[str]] = {}
    destroyers: dict[str, list[str]] = {}
    for name, function in source.header.functions.items():
        words, parameters = source.stems.lower(name), function.signature.parameters
        if "create" not in words and "destroy" not in words:
            continue
        made = handles.made_by(function)
        first = made[0] if made else handles.of(function.signature.result)
        if first and "create" in words and len(made) < 2:
            creators.setdefault(first.c_name, []).append(name)
        if "destroy" in words and len(parameters) == 1:
            if target := handles.of(parameters[0].type) or first:
                destroyers.setdefault(target.c_name, []).append(name)
    return {
        c_name: _with_lifetime(source, handle, creators.get(c_name, []), destroyers.get(c_name, []))
        for c_name, handle in handles.by_name.items()
    }


def _with_lifetime(
    source: Source, handle: HandleType, creators: list[str], destroyers: list[str]
) -> HandleType:
    if handle.spec.borrowed:
        return handle

    def words(name: str) -> list[str]:
        return source.stems.lower(source.plain.get(name, name))

    # `box_destroy_children` is not the end of a box.
    known = {"destroy", *(word for each in (handle.c_name, *creators) for word in words(each))}
    found = [name for name in destroyers if known.issuperset(words(name))]
    named_create, named_destroy = map(source.function, (handle.spec.create, handle.spec.destroy))
    destroy = found[0] if len(found) == 1 else ""
    if named_destroy:
        destroy = named_destroy.name
    create = named_create.name if named_create else ""
    if destroy and not create:
        create = min(creators, key=lambda name: len(source.plain.get(name, name)), default="")
    return replace(handle, create=create, destroy=destroy)
