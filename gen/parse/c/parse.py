"""Parses declarations with pycparser, so that one it cannot read costs only itself."""

from dataclasses import dataclass, field
from typing import Any

from pycparser import c_ast, c_parser

from ...ir import Skipped
from .declarations import RESERVED_BY_PARSER, Declaration

# Types that gcc and clang know without a declaration.
BUILTIN_TYPES = frozenset(
    "__builtin_va_list __int128_t __uint128_t __float80 __float128 __fp16 __bf16 _Float16 "
    "_Float32 _Float32x _Float64 _Float64x _Float128 _Decimal32 _Decimal64 _Decimal128".split()
)


@dataclass
class Parsed:
    declaration: Declaration
    nodes: list[Any]
    typeofs: dict[str, Any] = field(default_factory=dict)  # operands that are type names


class _Parser:
    def __init__(self) -> None:
        self.parser = c_parser.CParser()
        self.typedefs = set(BUILTIN_TYPES)

    def nodes(self, tokens: list[str]) -> list[Any] | None:
        # The parser starts afresh each time, so remind it which names are types.
        names = self.typedefs.intersection(tokens)
        reminder = f"typedef int {','.join(names)};" if names else ""
        try:
            nodes: list[Any] = self.parser.parse(reminder + " ".join(tokens)).ext[len(names) :]
        except c_parser.ParseError:
            return None
        self.typedefs.update(node.name for node in nodes if isinstance(node, c_ast.Typedef))
        return nodes


def _at_once(declarations: list[Declaration]) -> list[Parsed] | None:
    """The quicker way, for the usual header in which nothing needs special care."""
    lines = [f"typedef int {','.join(BUILTIN_TYPES)};", *(" ".join(d.tokens) for d in declarations)]
    try:
        nodes = c_parser.CParser().parse("\n".join(lines)).ext[len(BUILTIN_TYPES) :]
    except c_parser.ParseError:
        return None
    parsed = [Parsed(declaration, []) for declaration in declarations]
    for node in nodes:
        parsed[node.coord.line - 2].nodes.append(node)
    return parsed


def _restore_names(node: Any) -> None:
    original = {substitute: name for name, substitute in RESERVED_BY_PARSER.items()}
    for key in ("name", "declname"):
        if getattr(node, key, None) in original:
            setattr(node, key, original[getattr(node, key)])
    if isinstance(node, c_ast.IdentifierType):
        node.names = [original.get(name, name) for name in node.names]
    for _, child in node.children():
        _restore_names(child)


def parse(declarations: list[Declaration]) -> tuple[list[Parsed], list[Skipped]]:
    parsed, skipped = _parse(declarations)
    substitutes = set(RESERVED_BY_PARSER.values())
    for each in parsed:
        for node in () if substitutes.isdisjoint(each.declaration.tokens) else each.nodes:
            _restore_names(node)
    return parsed, skipped


def _parse(declarations: list[Declaration]) -> tuple[list[Parsed], list[Skipped]]:
    if not any(each.typeofs for each in declarations) and (whole := _at_once(declarations)):
        return whole, []
    parser = _Parser()
    parsed, skipped = [], []
    for declaration in declarations:
        typeofs = {}
        for name, operand in declaration.typeofs.items():
            parser.typedefs.add(name)
            if len(operand) == 1 and operand[0] not in parser.typedefs and operand[0] != "void":
                continue
            if nodes := parser.nodes(["void __operand (", *operand, ");"]):
                parameter = nodes[0].type.args.params[0]
                if isinstance(parameter, c_ast.Typename):
                    typeofs[name] = parameter.type
        if (nodes := parser.nodes(declaration.tokens)) is not None:
            parsed.append(Parsed(declaration, nodes, typeofs))
        elif declaration.bound:
            where = f"{declaration.location.file}:{declaration.location.line}"
            skipped.append(Skipped(where, "a declaration that pycparser cannot read"))
    return parsed, skipped
