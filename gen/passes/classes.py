"""Makes one class of each handle type's Create, Set, Get and Destroy functions."""

import re
from dataclasses import dataclass, replace

from .. import model
from .call import Slot
from .context import Context, HandleType
from .functions import Bound
from .handles import unique
from .words import escaped

_SELF, _CLS = model.Parameter("self"), model.Parameter("cls")
_VARIANT = re.compile(r"\dd|nd|ex|v\d+")
_INHERITED = frozenset({"borrow", "close", "closed"})


def _arguments(parameters: tuple[model.Parameter, ...], receiver: str = "") -> list[str]:
    names = ["self" if each.name == receiver else each.name for each in parameters]
    return [f"{n}={n}" if p.keyword_only else n for n, p in zip(names, parameters, strict=True)]


def _generality(variant: list[str]) -> tuple[bool, int, bool]:
    """Any number of dimensions beats a fixed one, then the newest version, then the plain form."""
    version = max((int(word[1:]) for word in variant if word[0] == "v"), default=0)
    return not any(word[0].isdigit() for word in variant), version, "ex" not in variant


@dataclass
class _Builder:
    context: Context
    handle: HandleType
    built: dict[str, Bound]

    def __post_init__(self) -> None:
        context, handle = self.context, self.handle
        self.keys = "handles", handle.c_name
        self.cls = model.Class(handle.name, self.base(), f"C's `{handle.c_name}`.")
        self.cls.attributes.append(f"_tag = {handle.tag!a}")
        self.cls.attributes += ["_in_context = True"] * handle.spec.in_context
        self.taken = set(_INHERITED)
        made = context.function_names.get(handle.create, "") * (not handle.spec.create)
        self.words = handle.spec.words or [w for w in made.split("_") if w not in ("create", "")]
        self.words = self.words or [word.lower() for word in context.words.split(handle.name)]
        self.own = {
            c_name: bound
            for c_name, bound in self.built.items()
            if bound.inputs and self.is_receiver(bound.inputs[0])
        }

    def base(self) -> str:
        spec = self.handle.spec
        if not spec.base:
            return "_a.StreamObject" if spec.stream else "_a.Kernel" if spec.kernel else "_a.Object"
        return extra(self.context, spec.base, *self.keys)

    def is_receiver(self, slot: Slot) -> bool:
        if self.handle.spec.stream:
            return self.context.handle_of(slot.type) is self.handle
        return bool(slot.input and slot.input.annotation.split(" | ")[0] == self.handle.name)

    def take(self, name: str) -> bool:
        free = name not in self.taken and name.isidentifier()
        self.taken.add(name)
        return free

    def named(self, c_name: str) -> Bound | None:
        return self.built.get(self.context.find_function(c_name, *self.keys))

    def whole_setters(self, create: Bound) -> list[tuple[list[str], Bound]]:
        """Those named as the Create function is, but for words like 4d; the most general first."""
        noun = [word for word in create.function.name.split("_") if word != "create"]
        found = []
        for bound in self.own.values():
            words = bound.function.name.split("_")
            rest = [word for word in words if word != "set" and not _VARIANT.fullmatch(word)]
            if "set" in words and rest == noun:
                found.append(([word for word in words if _VARIANT.fullmatch(word)], bound))
        return sorted(found, key=lambda pair: _generality(pair[0]), reverse=True)

    def constructor(self, name: str, create: Bound, setter: Bound | None) -> None:
        source = (setter or create).function
        parameters = source.parameters[1:] if setter else source.parameters
        made = f"_f.{create.function.name}({'' if setter else ', '.join(_arguments(parameters))})"
        arguments = ", ".join(
            [made, f"_f.{source.name}", *_arguments(parameters)] if setter else [made]
        )
        doc = (f"Through `{source.name}`.",)
        if name == "__init__":
            method = model.Function(
                name, (_SELF, *parameters), "None", doc, (f"self._adopt({arguments})",)
            )
        else:
            body = (f"return cls.__new__(cls)._adopt({arguments})",)
            method = model.Function(name, (_CLS, *parameters), "Self", doc, body, ("classmethod",))
        if self.take(name):
            self.cls.methods.append(method)

    def constructors(self) -> list[Bound]:
        """Returns the whole setters."""
        create, spec = self.built.get(self.handle.create), self.handle.spec
        setters = self.whole_setters(create) if create and not create.inputs else []
        named = [("from_" + "_".join(variant or ["v1"]), bound) for variant, bound in setters[1:]]
        named += [(n, b) for n, c_name in spec.setters.items() if (b := self.named(c_name))]
        if create and self.gives_only_this(create):
            self.constructor("__init__", create, setters[0][1] if setters else None)
            if setters:
                body = (f"return _f.{create.function.name}()",)
                gives = create.function.returns
                blank = model.Function("_create", (), gives, (), body, ("staticmethod",))
                self.cls.methods.append(blank)
            for name, setter in named:
                self.constructor(self.context.identifier(name, *self.keys), create, setter)
        for name, c_name in spec.constructors.items():
            if (other := self.named(c_name)) and self.gives_only_this(other):
                self.constructor(self.context.identifier(name, *self.keys), other, None)
        return [bound for _, bound in setters[:1] + named]

    def gives_only_this(self, create: Bound) -> bool:
        return create.function.returns.removesuffix(" | None") == self.handle.name

    def getter(self, setter: Bound, parameter: str) -> Bound | None:
        """One that tells the parameter; of several, the one named most like the setter."""
        words = set(setter.function.name.split("_"))
        found = [
            bound
            for bound in self.own.values()
            if len(bound.inputs) == 1
            and "get" in bound.function.name.split("_")
            and parameter in (slot.name for slot in bound.outputs)
        ]
        return min(found, key=lambda b: len(words ^ set(b.function.name.split("_"))), default=None)

    def properties(self, whole: list[Bound]) -> None:
        partial = [b for b in self.own.values() if "set" in b.function.name.split("_")]
        newest_first = sorted(partial, key=lambda b: b.function.name, reverse=True)
        remembered, create = [], self.built.get(self.handle.create)
        for slot in create.inputs if create else ():
            if "remember" in slot.role:
                self.recalled(slot)
        for setter in (*whole, *newest_first) if whole else ():
            for slot in setter.inputs[1:]:
                if getter := self.getter(setter, slot.name):
                    results = [each.name for each in getter.outputs]
                    position = results.index(slot.name)
                    read = f"_f.{getter.function.name}(self)" + f"[{position}]" * (len(results) > 1)
                    annotation = (getter.outputs[position].output or ("", ""))[1]
                    self.property(slot.name, annotation, read)
                elif setter is whole[0]:
                    self.recalled(slot)
                    remembered.append(slot.name)
        for setter in whole if remembered else ():
            target, *rest = setter.inputs
            values = [f"{s.name}={s.snapshot or s.name}" for s in rest if s.name in remembered]
            body = (*setter.function.body, f"_a.remember({', '.join([target.name, *values])})")
            setter.function = replace(setter.function, body=body)

    def recalled(self, slot: Slot) -> None:
        takes = slot.input.annotation if slot.input else ""
        gives = re.sub(r"Sequence\[(.*)\]", r"tuple[\1, ...]", takes).replace(" | PlainInt", "")
        self.property(slot.name, gives, f"self._recall({slot.quoted})")

    def property(self, name: str, annotation: str, read: str) -> None:
        if self.take(name):
            body = (f"return {read}",)
            self.cls.methods.append(
                model.Function(name, (_SELF,), annotation, (), body, ("property",))
            )

    def method_name(self, function: str) -> str:
        words = function.split("_")
        # Further on, as in `memcpy_to_array`, the same word is part of what the function does.
        for word in self.words if self.words[0] in words[:2] else ():
            if word in words:
                words.remove(word)
        return escaped("_".join(words))

    def methods(self) -> None:
        aliases, prefix = self.context.library.aliases, "_".join([*self.words, ""])
        for c_name, bound in self.built.items():
            function = bound.function
            if c_name not in self.own and not function.name.startswith(prefix):
                continue
            receivers = [slot for slot in bound.inputs if self.is_receiver(slot)]
            if c_name not in self.own:  # named after the class, with its handle further on
                if len(receivers) != 1 or self.context.handle_of(bound.inputs[0].type):
                    continue
            for source in (function.name, *(k for k, v in aliases.items() if v == function.name)):
                if not self.take(name := self.method_name(source)):
                    continue
                # mypy does not take a function of any stream for a method of one class.
                if c_name in self.own and not self.handle.spec.stream:
                    self.cls.aliases[name] = self.context.reference(function.name, "_m.", "")
                else:
                    self.forward(name, function, receivers[0].name)
        # In a class body, an earlier method would hide this file's function of the same name.
        for name, target in list(self.cls.aliases.items()):
            if target != name and target in self.taken:
                function = next(b.function for b in self.own.values() if b.function.name == target)
                del self.cls.aliases[name]
                self.forward(name, function, function.parameters[0].name)

    def forward(self, name: str, function: model.Function, receiver: str) -> None:
        others = (each for each in function.parameters if each.name != receiver)
        arguments = ", ".join(_arguments(function.parameters, receiver))
        called = f"{self.context.reference(function.name, objects='')}({arguments})"
        body = (f"return {called}" if function.returns != "None" else called,)
        self.cls.methods.append(
            replace(function, name=name, parameters=(_SELF, *others), body=body)
        )


def extra(context: Context, dotted: str, *keys: str) -> str:
    """A reference to `module.Class` in hand-written code, which is copied into the package."""
    module, _, name = dotted.partition(".")
    used = context.library.extras.setdefault(context.identifier(module, *keys), [])
    used.append(context.identifier(name, *keys))
    return f"_{module}.{name}"


def build_classes(context: Context, built: dict[str, Bound]) -> None:
    library = context.library
    for handle in unique(context):
        if handle.foreign:
            continue
        builder = _Builder(context, handle, built)
        builder.properties(builder.constructors())
        builder.methods()
        library.classes.append(builder.cls)
        for alias in handle.spec.aliases:
            if context.claim(context.identifier(alias, *builder.keys), handle.c_name):
                library.aliases[alias] = handle.name
    library.functions = [bound.function for bound in built.values()]
