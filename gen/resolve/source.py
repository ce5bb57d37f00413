"""What the passes start from: one library's IR and its spec."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from .. import ir
from ..errors import suggest
from ..formats import abi
from ..identifiers import Splitter, ends_word, escaped, is_name
from ..spec.file import SpecFile
from ..spec.lines import Keys
from ..spec.schema import Spec
from .findings import Misfit


@dataclass(frozen=True)
class Source:
    name: str
    header: ir.Header
    spec: Spec
    file: SpecFile
    pinned: bool  # these are the headers that the spec was written for
    older: abi.Versions = field(default_factory=dict)

    @cached_property
    def declared(self) -> set[str]:
        header = self.header
        names = {*header.functions, *header.typedefs, *header.constants, *header.renames}
        return names.union(header.images, header.variables, self.values, *self.c_names.values())

    def _never_ends_word(self, prefix: str) -> bool:
        """As `gz` in a header that has only the likes of `gzopen`. A spec must mean that."""
        starting = (name for name in self.declared if name.startswith(prefix))
        return bool(self.file.text) and not any(ends_word(name, len(prefix)) for name in starting)

    @cached_property
    def words(self) -> Splitter:
        prefixes = list(filter(None, self.spec.names.prefixes))
        return Splitter(
            prefixes, self.spec.names.words, set(filter(self._never_ends_word, prefixes))
        )

    @cached_property
    def stems(self) -> Splitter:
        """Not for names, but to find the verb in `foocreate` too."""
        names = self.spec.names
        return Splitter(names.prefixes, names.words, names.prefixes)

    @cached_property
    def enums(self) -> Mapping[str, ir.Enum]:
        return {enum.key: enum for enum in self.header.enums if enum.key}

    @cached_property
    def values(self) -> Mapping[str, int]:
        """Of every enumerator."""
        return {name: value for enum in self.header.enums for name, value in enum.members}

    @cached_property
    def numbers(self) -> Mapping[str, int]:
        """Of those, and of every macro that is an integer."""
        constants = self.header.constants.values()
        return {**self.values, **{c.name: c.value for c in constants if isinstance(c.value, int)}}

    @cached_property
    def plain(self) -> Mapping[str, str]:
        """`open_v2` goes by `open` if a macro says so, and so does a private `_open_13`."""
        header, found = self.header, dict[str, str]()
        suffix = re.compile(f"({'|'.join(map(re.escape, self.spec.names.suffixes))})$")
        for name, target in header.renames.items():
            is_forward = name in header.forwards
            is_public = is_forward and target[0] == "_" != name[0] and target not in found
            if is_public or re.sub(r"_v\d+", "", suffix.sub("", target)) == name:
                found[target] = name
            elif suffix.sub("", target) == name:
                found.setdefault(target, name)
        return found

    @cached_property
    def c_names(self) -> Mapping[str, list[str]]:
        """What C calls each enum and record, the best name first."""
        found: dict[str, list[str]] = {key: [] for key in (*self.enums, *self.header.records)}
        for name, typedef in self.header.typedefs.items():
            target = ir.resolve(typedef.type)
            if isinstance(target, ir.RecordType | ir.EnumType) and target.key in found:
                found[target.key].append(name)
        for key, names in found.items():
            names.sort(key=lambda name: (name[0] == "_", bool(re.search(r"_v\d+$", name))))
            if "." not in key:
                names.append(key.rpartition(" ")[2])
        return found

    def function(self, name: str) -> ir.Function | None:
        """The one that a spec means by that name, which may be a macro's."""
        return self.header.functions.get(self.header.renames.get(name, name))

    def is_callers_storage(self, name: str) -> bool:
        """Whether it is a handle whose Create function fills in a record that it is given."""
        handle, typedef = self.spec.handles.get(name), self.header.typedefs.get(name)
        if not (handle and typedef and (create := self.function(handle.create))):
            return False
        record = ir.resolve(typedef.type)
        pointers = (ir.resolve(each.type) for each in create.signature.parameters)
        written = [
            ir.plain(e.target) for e in pointers if isinstance(e, ir.Pointer) and not e.const
        ]
        is_allocated = ir.Pointer(record) in (*written, ir.plain(create.signature.result))
        return written.count(record) == 1 and not is_allocated and self.is_complete(record)

    def releaser(self, name: str) -> ir.Function | None:
        """As `function`, but a variable that points at one will do too, and so will C's `free`."""
        where = ir.Location("", 0)
        if variable := self.header.variables.get(self.header.renames.get(name, name)):
            if isinstance(
                found := ir.resolve(ir.pointee(variable.type) or ir.Void()), ir.Signature
            ):
                return ir.Function(variable.name, where, found, variable.symbol, home="variable")
        if name == "free" and not self.function(name):
            signature = ir.Signature(ir.Void(), (ir.Parameter("block", ir.Pointer(ir.Void())),))
            return ir.Function(name, where, signature, name, home="process")
        return self.function(name)

    def is_complete(self, type_: ir.Type) -> bool:
        type_ = ir.resolve(type_)
        if isinstance(type_, ir.RecordType):
            return self.header.records[type_.key].size is not None
        return not isinstance(type_, ir.Void)

    @cached_property
    def status_field(self) -> ir.Field | None:
        """The number in the record that functions return, if the spec says that they do."""
        status = self.spec.status
        for key, record in self.header.records.items() if status.field else ():
            for each in record.fields if status.type in self.c_names[key] else ():
                is_number = isinstance(ir.resolve(each.type), ir.EnumType | ir.Scalar)
                if each.name == status.field and is_number:
                    return each
        return None

    def is_status(self, key: str) -> bool:
        """Whether this is the enum that is called Status."""
        if self.status_field:
            return ir.resolve(self.status_field.type) == ir.EnumType(key)
        return self.spec.status.type in self.c_names[key]

    def returns_status(self, function: ir.Function) -> bool:
        """Only a number or a pointer can be told from zero."""
        result = function.signature.result
        if isinstance(enum := ir.resolve(result), ir.EnumType) and not self.status_field:
            return self.spec.status.type in self.c_names.get(enum.key, ())  # by any of its names
        if ir.untagged(result) != self.spec.status.type:
            return False
        if isinstance(ir.resolve(result), ir.RecordType):
            return self.status_field is not None
        return not isinstance(ir.resolve(result), ir.Void)

    def identifier(self, name: str, *keys: str | int) -> str:
        """A name from the spec, which must not be able to change the code around it."""
        # Generated code has private names of its own, all in lower case or capitals.
        if not is_name(name) or escaped(name) != name or re.match(r"_(?![A-Z][a-z])", name):
            raise self.file.error(f"{name!r} cannot be a name in Python", *keys)
        return name

    def renamed(self, default: str, *c_names: str) -> str:
        for c_name in c_names:
            if (name := self.spec.rename.get(c_name)) is not None:
                return self.identifier(name, "rename", c_name)
        return escaped(default)

    def unmatched(self, name: str, known: Iterable[str], keys: Keys, place: str = "") -> Misfit:
        hint = suggest(name, known) if self.pinned else ""
        return Misfit(f"{place or keys[0]}: {name} matches nothing{hint}", keys)
