"""Makes a property of each attribute that a handle's Get and Set functions take."""

from collections.abc import Iterable, Iterator

from ...identifiers import escaped
from ...model import results
from ...model.classes import Attribute
from ...model.expressions import Member
from ...model.functions import Function
from ...parameters import kinds
from ...resolve.scope import Scope


def _getter(functions: Iterable[Function], key: kinds.Kind) -> Function | None:
    for function in functions:
        match [each.kind for each in function.parameters[1:]], function.results:
            case [kind], (result,) if kind == key:
                if isinstance(result.made_by, results.AttributeValue):
                    return function
    return None


def attribute_properties(scope: Scope, functions: list[Function]) -> Iterator[Attribute]:
    """`functions` are those that take the handle first."""
    for setter in functions:
        match [each.kind for each in setter.parameters[1:]]:
            case [kinds.Enum() as key, kinds.Attribute(table=table, many=False)]:
                if (getter := _getter(functions, key)) is None:
                    continue
                for row in sorted(scope.tables.rows[table], key=lambda row: row.key):
                    assert not isinstance(row.value, str)
                    member = Member(key.type.name, scope.types.members[row.enumerator][1])
                    name = escaped(member.name.lower())
                    yield Attribute(name, row.enumerator, member, row.value.type, getter, setter)
