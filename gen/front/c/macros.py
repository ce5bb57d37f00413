"""Sorts object-like macros into values, other names for a declaration, and the rest."""

import os
import re
import struct
from dataclasses import replace

from ... import ir
from ..compiler import CompileError, Compiler
from .declarations import CLOSERS, MAX_NESTING, OPENERS, TOKEN
from .preprocess import Request, Source
from .probe import Probe, Unanswered
from .scalars import POINTER_CLASS

MAX_TOKENS = 10_000

# Left undefined, so that a macro built on one is skipped and the output stays reproducible.
_CIRCUMSTANTIAL = (
    "__DATE__ __TIME__ __TIMESTAMP__ __FILE__ __FILE_NAME__ __BASE_FILE__ __LINE__ __COUNTER__ "
    "__INCLUDE_LEVEL__ __VERSION__ __GNUC__ __GNUC_MINOR__ __GNUC_PATCHLEVEL__"
).split()
_KEYWORDS = frozenset(
    "sizeof _Alignof __alignof__ __extension__ __typeof__ void _Bool char short int long signed "
    "unsigned float double const volatile __int128 struct union enum".split()
)
_STRING = re.compile(r'(u8|[LuU]|)"')
_NUMBER = struct.Struct("<4Qd")
_REAL_CLASS, _COMPLEX_CLASS = 8, 9


def _is_balanced(tokens: list[str]) -> bool:
    depth = 0
    for token in tokens:
        depth += (token in OPENERS) - (token in CLOSERS)
        if not 0 <= depth <= MAX_NESTING or token in ('"', "'"):
            return False
    return not depth


def expand(request: Request, source: Source, compiler: Compiler) -> dict[str, list[str]]:
    """The tokens of each object-like macro of the bound files, fully expanded."""
    macros = source.macros
    names = [name for name, macro in macros.items() if macro.location.path in source.bound]
    names += [name for name in request.version_macros if name in macros]
    # An unclosed call would swallow the macros after it.
    unsafe = [name for name, m in macros.items() if not _is_balanced(TOKEN.findall(m.body))]
    lines = [f"#undef {name}" for name in _CIRCUMSTANTIAL + unsafe]
    lines += [f'@@ "{name}" {name}' for name in names if not macros[name].function_like]
    while True:
        try:
            text = os.fsdecode(compiler.run("\n".join(lines), *request.flags, "-P"))
            break
        except CompileError as error:
            # A macro that cannot be expanded is an error only for code that uses it.
            failed = set(re.findall(r"/input:(\d+):", error.stderr))
            remaining = [line for i, line in enumerate(lines, 1) if str(i) not in failed]
            if remaining == lines:
                raise
            lines = remaining
    found = re.findall(r'^@@ "(\S+)"(.*(?:\n(?!@@ ").*)*)', text, re.MULTILINE)
    return {name: TOKEN.findall(re.sub(r"\n\s*#.*", "", body)) for name, body in found}


def read_macros(
    header: ir.Header,
    expansions: dict[str, list[str]],
    source: Source,
    version_macros: tuple[str, ...],
    probe: Probe,
) -> ir.Header:
    enumerators = {name for enum in header.enums for name, _ in enum.members}
    tags = {key.partition(" ")[2] for key in (*header.records, *(e.key for e in header.enums))}
    fields = {field.name for record in header.records.values() for field in record.fields}
    known = {*_KEYWORDS, *enumerators, *header.typedefs, *header.constants, *tags, *fields}
    constants, renames, skipped = dict(header.constants), {}, list(header.skipped)
    for name, macro in source.macros.items():
        tokens = expansions.get(name, [name])
        if macro.location.path not in source.bound or tokens == []:
            continue
        if macro.function_like:
            skipped.append(ir.Skipped(name, "a function-like macro"))
        elif tokens == [name] and macro.body == name:
            continue
        elif len(tokens) == 1 and (tokens[0] in header.functions or tokens[0] in header.typedefs):
            renames[name] = tokens[0]
        elif _may_be_value(tokens, known) and (value := evaluate(tokens, probe)) is not None:
            cast = next((token for token in tokens if token != "("), "")
            type_name = cast if cast in header.typedefs else ""
            constants[name] = ir.Constant(name, macro.location, value, type_name)
        else:
            skipped.append(ir.Skipped(name, "a macro that is not a constant value"))
    parts = [evaluate(expansions[name], probe) for name in version_macros if name in expansions]
    return replace(
        header,
        constants=constants,
        renames=renames,
        skipped=tuple(skipped),
        version=tuple(part for part in parts if isinstance(part, int)),
    )


def _may_be_value(tokens: list[str], known: set[str]) -> bool:
    """Spares the probe most of what it would refuse, and all that could derail it."""
    return (
        len(tokens) <= MAX_TOKENS
        and _is_balanced(tokens)
        and not all(token in _KEYWORDS or token == "*" for token in tokens)
        and all(
            token in known or token.startswith("__builtin_")
            for token in tokens
            if token.isidentifier() or token in "{};#@\\"
        )
    )


def evaluate(tokens: list[str], probe: Probe) -> int | float | str | bytes | None:
    """The value of a constant expression, or None if the compiler says that it is not one."""
    literals = [token for token in tokens if token not in "()"]
    try:
        if literals and all(_STRING.match(token) for token in literals):
            return _text(" ".join(literals), probe)
        return _number(f"({' '.join(tokens)})", probe)
    except Unanswered:
        return None


def _text(literal: str, probe: Probe) -> str | bytes:
    width = probe.number(f"sizeof(({literal})[0])")
    data = probe.image(f"__typeof__({literal})", literal)[:-width]
    try:
        return data.decode("utf-8" if width == 1 else f"utf-{8 * width}-le")
    except UnicodeDecodeError:
        return data


def _number(value: str, probe: Probe) -> int | float | None:
    kind = f"__builtin_classify_type({value})"
    whole = f"__builtin_choose_expr({kind} >= {_REAL_CLASS}, 0, {value})"
    real = f"__builtin_choose_expr({kind} == {_REAL_CLASS}, {value}, 0)"
    # An address is known only to the linker: the object file would hold a zero in its place.
    bits = f"(unsigned long long){whole}"
    usable = f"sizeof({whole}) <= 8 && ({kind} != {POINTER_CLASS} || __builtin_constant_p({bits}))"
    negative = f"__builtin_choose_expr({kind} == {POINTER_CLASS}, 0, {whole}) < 0"
    data = probe.image(
        "struct __probe_number", f"{{ {{ {kind}, {usable}, {bits}, {negative} }}, {real} }}"
    )
    if not probe.compiled:
        return 0
    class_, is_usable, integer, is_negative, fraction = _NUMBER.unpack(data)
    if class_ >= _COMPLEX_CLASS or not is_usable:
        return None
    return float(fraction) if class_ == _REAL_CLASS else int(integer - (is_negative << 64))
