"""C's arithmetic types: what a list of specifiers means, and what the compiler made of it."""

from ... import ir
from .probe import Probe

_KINDS: dict[str, ir.ScalarKind] = {
    "_Bool": "bool",
    "char": "char",
    "signed char": "int",
    "unsigned char": "uint",
    "short": "int",
    "unsigned short": "uint",
    "int": "int",
    "unsigned int": "uint",
    "long": "int",
    "unsigned long": "uint",
    "long long": "int",
    "unsigned long long": "uint",
    "__int128": "int",
    "unsigned __int128": "uint",
    "float": "float",
    "double": "float",
    "long double": "float",
    "float _Complex": "complex",
    "double _Complex": "complex",
}
_SAME_FORMAT = {
    "__int128_t": "__int128",
    "__uint128_t": "unsigned __int128",
    "_Float32": "float",
    "_Float32x": "double",
    "_Float64": "double",
    "_Float64x": "long double",
    "__float80": "long double",
}
POINTER_CLASS = 5  # of __builtin_classify_type


def named(specifiers: list[str], probe: Probe) -> ir.Type:
    """The type of specifiers in any order, such as `int long unsigned`."""
    words = [word for word in specifiers if word not in ("signed", "unsigned", "int")]
    words.sort(key=lambda word: (word == "_Complex", word != "long"))
    spelling = " ".join(words) or "int"
    if "unsigned" in specifiers:
        spelling = f"unsigned {spelling}"
    elif "signed" in specifiers and spelling == "char":
        spelling = "signed char"
    if spelling == "void":
        return ir.Void()
    size = probe.number(f"sizeof({spelling})")
    kind = "float" if spelling == "_Float16" else _KINDS.get(_SAME_FORMAT.get(spelling, spelling))
    return ir.Scalar(kind, size, spelling) if kind else ir.Blob(size, spelling)


def measured(declared: ir.Type | None, lvalue: str, probe: Probe) -> ir.Type:
    """What `lvalue` really is, where `mode`, `vector_size` or `typeof` may have had a say."""
    choices = ", ".join(f"{spelling}: {index}" for index, spelling in enumerate(_KINDS, 1))
    index = probe.number(f"_Generic({lvalue}, {choices}, default: 0)")
    size = probe.number(f"sizeof({lvalue})")
    pointer = probe.number(f"__builtin_classify_type({lvalue})") == POINTER_CLASS
    decays = probe.number(f"sizeof(0, {lvalue})") != size
    if index:
        spelling = list(_KINDS)[index - 1]
        return ir.Scalar(_KINDS[spelling], size, spelling)
    if pointer and not decays:
        return ir.Pointer(ir.Void())
    if isinstance(declared, ir.Scalar):
        return ir.Array(declared, size // declared.size, vector=True)
    return ir.Blob(size, "typeof(...)")


def integer(size: int, signed: bool) -> ir.Scalar:
    kind: ir.ScalarKind = "int" if signed else "uint"
    return ir.Scalar(kind, size, f"{kind}{8 * size}_t")


def integer_like(lvalue: str, probe: Probe) -> ir.Scalar:
    signed = probe.number(f"(__typeof__({lvalue}))-1 < 0")
    return integer(probe.number(f"sizeof({lvalue})"), bool(signed))
