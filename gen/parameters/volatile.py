"""Whether an expression's value follows from what the C module notes of a call's arguments.

That is their numbers, the layouts of their arrays, and the versions of their handles.
"""

from collections.abc import Callable

from ..model import expressions as tree
from ..model.arguments import Kind
from ..resolve.scope import inner

# A base says for itself whether its checks can be spared, and a record's stream is read each time.
_FOR_OTHERS = ("carries", "staged", "ordered")


def is_volatile(node: tree.Node, word: str, kind_of: Callable[[tree.Node], Kind | None]) -> bool:
    match node:
        case tree.Variable():
            kind = kind_of(node)
            return word not in _FOR_OTHERS and kind is not None and not kind.is_noted
        case tree.Property(owner=tree.Answer() as asked):
            return is_volatile(asked, word, kind_of)
        case tree.FunctionCall() | tree.Property():
            return word != "ordered"
        case tree.HelperCall(helper=helper) if helper.startswith("device_"):
            return True
        case tree.Setting(asked=tree.Property()):
            return False
        case tree.Setting(asked=tree.FunctionCall() as asked) | tree.Answer(asked=asked):
            parts = [each for each in asked.arguments if not isinstance(each, tree.Variable)]
        case tree.HelperCall("is_zero") | tree.Comparison(operators=("Is" | "IsNot",)):
            parts = [each for each in inner(node) if not isinstance(each, tree.Variable)]
        case _:
            parts = list(inner(node))
    return any(is_volatile(each, word, kind_of) for each in parts)
