"""The results' shapes, where `torch.compile` has symbols in place of lengths."""

from __future__ import annotations

from typing import Any

from torch import SymInt

from ._operator import Given, Layout, Operator, Options, dense_strides

_UNKNOWN = 8 * 1009  # stands for a length that depends on data; few arrays have it


def _hint(length: Any) -> int:
    """What it was when it was traced. Unlike `int`, this does not fix it at that."""
    if not isinstance(length, SymInt):
        return int(length)
    if (hint := length.node.hint) is not None:
        return int(hint)
    formula = length.node.expr
    assumed = int(formula.subs(dict.fromkeys(formula.free_symbols, _UNKNOWN)))
    return assumed if assumed > 1 else int(length)  # which raises, as for the rest of an axis


def _order(layout: Layout) -> list[int]:
    return sorted(range(len(layout.shape)), key=lambda axis: -_hint(layout.strides[axis]))


def _concrete(given: Given, doubled: int = -1) -> Given:
    """With each length that is `doubled` twice as long."""

    def concrete(layout: Layout) -> Layout:
        shape = tuple(n * (1 + (n == doubled)) for n in map(_hint, layout.shape))
        steps = [*map(_hint, layout.strides)]
        stored = tuple(n if step else 1 for n, step in zip(shape, steps, strict=True))
        dense = zip(dense_strides(stored, _order(layout)), steps, strict=True)
        return Layout(layout.element, shape, tuple(each if step else 0 for each, step in dense))

    return {name: concrete(e) if isinstance(e, Layout) else e for name, e in given.items()}


def results_with_symbols(operator: Operator, given: Given, options: Options) -> list[Layout]:
    """For an operator that takes only numbers, this tries which lengths follow each symbol."""
    if operator.takes_symbols:
        return operator.results(given, options)
    results = operator.results(_concrete(given), options)
    lengths = [n for each in given.values() if isinstance(each, Layout) for n in each.shape]
    found: list[list[Any]] = [[*each.shape] for each in results]
    for hint in {_hint(each) for each in lengths if isinstance(each, SymInt)}:
        first, *others = (each for each in lengths if _hint(each) == hint)
        all(first == each for each in others)  # from which PyTorch learns that they must be equal
        try:
            doubled = operator.results(_concrete(given, hint), options)
        except ValueError:
            int(first)
            continue
        for shape, old, new in zip(found, results, doubled, strict=True):
            for axis, pair in enumerate(zip(old.shape, new.shape, strict=True)):
                if pair == (hint, 2 * hint):
                    shape[axis] = first
                elif pair[0] != pair[1]:
                    int(first)  # which has it compile again for another length
    return [
        Layout.dense(e.element, tuple(shape), _order(e))
        for e, shape in zip(results, found, strict=True)
    ]
