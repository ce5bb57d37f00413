"""What the passes start from: one library's IR and its spec."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from .. import ir
from ..errors import suggest
from ..spec.file import SpecFile
from ..spec.lines import Keys
from ..spec.schema import Spec
from ..words import Splitter, escaped, is_name
from .findings import Misfit


@dataclass(frozen=True)
class Source:
    name: str
    header: ir.Header
    spec: Spec
    file: SpecFile
    pinned: bool  # these are the headers that the spec was written for

    @cached_property
    def words(self) -> Splitter:
        return Splitter(self.spec.names.prefixes, self.spec.names.words)

    @cached_property
    def enums(self) -> Mapping[str, ir.Enum]:
        return {enum.key: enum for enum in self.header.enums if enum.key}

    @cached_property
    def values(self) -> Mapping[str, int]:
        """Of every enumerator."""
        return {name: value for enum in self.header.enums for name, value in enum.members}

    @cached_property
    def plain(self) -> Mapping[str, str]:
        """`open_v2` goes by `open` if a macro says so."""
        renames = self.header.renames.items()
        return {target: macro for macro, target in renames if re.sub(r"_v\d+", "", target) == macro}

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

    def is_complete(self, type_: ir.Type) -> bool:
        type_ = ir.resolve(type_)
        if isinstance(type_, ir.RecordType):
            return self.header.records[type_.key].size is not None
        return not isinstance(type_, ir.Void)

    def returns_status(self, function: ir.Function) -> bool:
        """Only a number or a pointer can be told from zero."""
        result = function.signature.result
        is_named = ir.spell(result).removeprefix("enum ") == self.spec.status.type
        return is_named and not isinstance(ir.resolve(result), ir.RecordType | ir.Void)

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
