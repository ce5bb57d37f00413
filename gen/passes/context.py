"""What the passes over one library share."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

from .. import ir, model
from ..errors import InputError, suggest
from ..spec import Handle, Spec, SpecFile
from .words import Splitter, escaped, is_name


class Unbindable(Exception):
    """The reason why a declaration has no place in a layer."""

    def __init__(self, reason: str, *keys: str) -> None:
        super().__init__(reason)
        self.keys = keys  # where in the spec, if it is to blame


@dataclass
class HandleType:
    c_name: str
    tag: str
    spec: Handle
    declared_here: bool
    name: str = ""
    create: str = ""  # C functions
    destroy: str = ""
    foreign: bool = False  # its class is another library's

    @property
    def reference(self) -> str:
        return f"_t.{self.name}" if self.foreign else f"_o.{self.name}"


@dataclass
class Context:
    name: str
    header: ir.Header
    spec: Spec
    file: SpecFile
    strict: bool  # whether a spec entry that matches nothing, or a collision, is an error

    type_names: dict[str, str] = field(default_factory=dict)  # IR key -> class
    foreign: dict[str, Context] = field(default_factory=dict)  # IR key -> the class's home
    members: dict[str, tuple[str, str]] = field(default_factory=dict)  # enumerator -> key, member
    handles: dict[str, HandleType] = field(default_factory=dict)  # by typedef and by record key
    function_names: dict[str, str] = field(default_factory=dict)
    destroying: set[str] = field(default_factory=set)  # functions, by their Python names
    owners: dict[str, str] = field(default_factory=dict)  # public name -> C name
    attribute_tables: dict[str, str] = field(default_factory=dict)  # enum's key -> variable
    stand_ins: set[str] = field(default_factory=set)  # enums that some C++ class converts to
    problems: list[InputError] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.library = model.Library(self.name, skipped=list(self.header.skipped))
        self.words = Splitter(self.spec.names.prefixes, self.spec.names.words)
        self.enums = {enum.key: enum for enum in self.header.enums if enum.key}
        self.values = {name: value for enum in self.header.enums for name, value in enum.members}
        # `cuMemAlloc_v2` goes by `cuMemAlloc` if a macro says so.
        self.plain = {
            target: macro
            for macro, target in self.header.renames.items()
            if re.sub(r"_v\d+", "", target) == macro
        }

    @cached_property
    def hides_type(self) -> bool:
        """Whether a function has the builtin's name. Ask once the functions are named."""
        return "type" in self.function_names.values()

    def reference(self, function: str, functions: str = "_f.", objects: str = "_o.") -> str:
        """How code that reaches the files by these prefixes names a Pythonic function."""
        return (objects if function in self.destroying else functions) + function

    def problem(self, message: str, *keys: str) -> None:
        if self.strict:
            self.problems.append(self.file.error(message, *keys))
        elif message not in self.library.unmatched:
            self.library.unmatched.append(message)

    def unmatched(self, name: str, known: object, *keys: str) -> None:
        hint = suggest(name, known) if self.strict and isinstance(known, dict | list | set) else ""
        self.problem(f"{keys[0]}: {name} matches nothing{hint}", *keys, name)

    def find_function(self, name: str, *keys: str) -> str:
        """The function that a spec entry names, or nothing."""
        found = self.header.renames.get(name, name)
        if name and found not in self.header.functions:
            self.unmatched(name, list(self.header.functions), *keys)
        return found if found in self.header.functions else ""

    def renamed(self, default: str, *c_names: str) -> str:
        for c_name in c_names:
            if (name := self.spec.rename.get(c_name)) is not None:
                return self.identifier(name, "rename", c_name)
        return escaped(default)

    def identifier(self, name: str, *keys: str) -> str:
        """A name from the spec, which must not be able to change the code around it."""
        # Generated code has private names of its own, all in lower case or capitals.
        if not is_name(name) or escaped(name) != name or re.match(r"_(?![A-Z][a-z])", name):
            raise self.file.error(f"{name!r} cannot be a name in Python", *keys)
        return name

    def claim(self, name: str, c_name: str, quietly: bool = False) -> bool:
        """Take a name in the Pythonic module, if it is free."""
        if is_name(name) and self.owners.setdefault(name, c_name) == c_name:
            return True
        reason = f"its name, {name}, is taken by {self.owners.get(name)}"
        if not is_name(name):
            reason = "it has no Python name"
        if not quietly:
            self.library.raw_only.append(ir.Skipped(c_name, reason))
            if self.strict:
                self.problem(f"{c_name}: {reason}; give it one under [rename]", "rename")
        return False

    def handle_of(self, type_: ir.Type) -> HandleType | None:
        if isinstance(type_, ir.Alias) and type_.name in self.handles:
            return self.handles[type_.name]
        pointer = ir.resolve(type_)
        if isinstance(pointer, ir.Pointer):
            target = ir.resolve(pointer.target)
            if isinstance(target, ir.RecordType):
                return self.handles.get(target.key)
        return None

    def is_complete(self, type_: ir.Type) -> bool:
        type_ = ir.resolve(type_)
        if isinstance(type_, ir.RecordType):
            return self.header.records[type_.key].size is not None
        return not isinstance(type_, ir.Void)
