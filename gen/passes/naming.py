"""Gives every enum, record, constant and function its name in the Pythonic layer."""

import re

from .. import ir
from .context import Context
from .words import escaped, is_name, shared_words


def c_names(context: Context) -> dict[str, list[str]]:
    """What C calls each enum and record, the best name first."""
    header = context.header
    found: dict[str, list[str]] = {key: [] for key in (*context.enums, *header.records)}
    for name, typedef in header.typedefs.items():
        target = ir.resolve(typedef.type)
        if isinstance(target, ir.RecordType | ir.EnumType) and target.key in found:
            found[target.key].append(name)
    for key, names in found.items():
        names.sort(key=lambda name: (name[0] == "_", bool(re.search(r"_v\d+$", name))))
        names += [key.rpartition(" ")[2]] if "." not in key else []
    return found


def name_types(context: Context) -> None:
    known = c_names(context)
    # Outer records first, since an unnamed member's type is called after them.
    for key in sorted(known, key=lambda key: key.count(".")):
        if key not in context.enums and not context.is_complete(ir.RecordType(key)):
            continue
        names = known[key]
        if context.spec.status.type in names:
            name = "Status"
        elif names:
            name = context.renamed(context.words.capitalized(names[0]), *names)
        else:
            outer, *path = key.split(".")
            name = context.type_names.get(outer) or context.words.capitalized(outer)
            name += "".join(w[0].upper() + w[1:] for p in path for w in context.words.split(p))
        if not context.claim(name, key, quietly=not names):
            name = escaped("_" + re.sub(r"\W", "_", key, flags=re.ASCII), context.owners)
            context.owners[name] = key
        context.type_names[key] = name
    for key, enum in context.enums.items():
        _name_members(context, enum, known[key])
    _check_entries(context, {name for names in known.values() for name in names})


def name_cxx_types(context: Context) -> None:
    header = context.header
    for name, typedef in header.typedefs.items():
        key = getattr(typedef.type, "key", "")
        context.claim(context.identifier(name, "cxx", name), key)
        if context.type_names.setdefault(key, name) != name:
            context.library.aliases[name] = context.type_names[key]
    for key in (*header.records, *context.enums):
        if key not in context.type_names:
            outer, _, last = key.rpartition("::")
            if last.endswith(")"):  # it has no name, so it is called after its field
                fields = (f for r in header.records.values() for f in r.fields)
                users = (
                    f.name
                    for f in fields
                    if key in (getattr(t, "key", "") for t in ir.walk(f.type))
                )
                last = next(users, "Unnamed")
            elif outer not in context.type_names:
                last = re.sub(r"\w+::", "", key)
            words = re.findall(r"[A-Za-z0-9]+", last.removesuffix("_t"))
            name = context.type_names.get(outer, "") + "".join(w[0].upper() + w[1:] for w in words)
            context.type_names[key] = name = escaped(escaped(name), context.owners)
            context.owners[name] = key
    for key, enum in context.enums.items():
        for qualified, _ in enum.members:
            if is_name(name := qualified.rpartition("::")[2]) and name[0] != "_":
                context.members[qualified] = key, escaped(name, ("mro",))


def _name_members(context: Context, enum: ir.Enum, names: list[str]) -> None:
    split = context.words.upper
    words = {member: split(member) for member, _ in enum.members}
    locked = next((context.spec.enums[name] for name in names if name in context.spec.enums), None)
    if locked is not None:
        prefix = split(locked)
    else:
        first, others = next(iter(words.values())), []
        if len(words) == 1 and names:  # it shares words only with the name of its enum
            own = split(context.words.unprefixed(enum.members[0][0]))
            others = [first[: len(first) - len(own)] + split(context.words.capitalized(names[0]))]
        prefix = first[: shared_words([*words.values(), *others])]
    taken: set[str] = set()
    for member, parts in words.items():
        start = len(prefix)
        if parts[:start] != prefix:
            parts, start = split(context.words.unprefixed(member)), 0
        while start and not "".join(parts[start:])[:1].isalpha():
            start -= 1
        name = context.spec.rename.get(member) or "_".join(parts[start:])
        if member in context.spec.rename:
            context.identifier(name, "rename", member)
        if name in taken or not is_name(name) or name[0] == "_" or name == "mro":
            context.library.raw_only.append(ir.Skipped(member, f"its name, {name}, is not free"))
            if context.strict:
                context.problem(f"{member} needs a name of its own under [rename]", "rename")
        else:
            taken.add(name)
            context.members[member] = enum.key, name


def _check_entries(context: Context, types: set[str]) -> None:
    header, spec = context.header, context.spec
    known = {*types, *header.typedefs, *header.functions, *header.renames, *header.constants}
    known.update(context.values)
    for table, entries in (
        ("rename", spec.rename),
        ("enums", spec.enums),
        ("elements", spec.elements),
        ("types", spec.types),
    ):
        for name in entries:
            if name not in known:
                context.unmatched(name, known, table)


def name_functions(context: Context) -> None:
    for c_name in context.header.functions:
        plain = context.plain.get(c_name, c_name)
        context.function_names[c_name] = function_name(context, plain, c_name)


def function_name(context: Context, *c_names: str) -> str:
    return context.renamed("_".join(context.words.lower(c_names[0])), *c_names)


def name_constants(context: Context) -> None:
    values = {name: constant.value for name, constant in context.header.constants.items()}
    loose = {name: v for enum in context.header.enums if not enum.key for name, v in enum.members}
    for c_name, value in (loose | values).items():
        if c_name[0] != "_" and is_name(c_name) and c_name not in context.members:
            words = context.words.upper(context.words.unprefixed(c_name))
            name = context.renamed("_".join(words), c_name)
            if context.claim(name, c_name):
                context.library.constants[name] = literal(value)


def literal(value: object) -> str:
    text = ascii(value)
    return f'float("{text}")' if text in ("inf", "-inf", "nan") else text
