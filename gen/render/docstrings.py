"""A function's docstring: its C prototype, then a line for each argument."""

import functools
import re
import textwrap
from collections.abc import Iterator

from ..model import results, rules
from ..model.classes import Class
from ..model.expressions import Literal, Variable
from ..model.functions import Destroy, Function, Parameter, RawFunction, Result
from ..parameters import kinds
from ..parameters.help import Help

_WIDTH = 88


@functools.cache
def _prototype(prototype: str) -> tuple[str, ...]:
    text = f"`{prototype}`".replace("\\", "\\\\").replace('"', "'")
    if len(text) <= _WIDTH:
        return (text,)
    # Only after a comma, so that a parameter stays on one line.
    text = text.replace(" ", "\0").replace(",\0", ", ")
    lines = textwrap.wrap(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return tuple(line.replace("\0", " ") for line in lines)


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )


def _listed(names: list[str]) -> str:
    quoted = [f"`{name}`" for name in names]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


def _requirement(rule: rules.Required, text: Help) -> str:
    if rule.complaint.startswith("must "):
        return f"It {rule.complaint}."
    return f"The call is refused unless {text.shown(rule.condition)}."


def _rules_about(parameter: Parameter, text: Help) -> Iterator[str]:
    for rule in text.rules:
        match rule:
            case rules.Required(name=parameter.name):
                yield _requirement(rule, text)
            case rules.Placed(name=parameter.name, on_device=where):
                yield f"Whether it is on the device depends on {text.shown(where)}."
            case rules.Aligned(name=parameter.name, alignment=Literal(value=alignment)):
                yield f"It must be aligned to {alignment} bytes."
            case rules.Carries(name=holder, others=others) if Variable(parameter.name) in others:
                if isinstance(parameter.kind, kinds.Array) and not parameter.kind.nbytes:
                    yield f"It is checked against {holder}."
            case rules.FieldSizes(name=parameter.name):
                yield "Its arrays must be as large as its other fields say."


def _line(function: Function, parameter: Parameter) -> str:
    text = Help(function, parameter.name)
    entry, sentences = text.entry, [f"{parameter.name}: {parameter.kind.help(text)}"]
    if entry.reports:
        sentences.append("Without it, the call waits, and raises if the method has failed.")
    elif entry.workspace:
        sentences.append("Without it, the call allocates what it needs.")
    elif entry.unused:
        sentences.append("It may be None where the call does not use it.")
    if entry.written:
        sentences.append("Its arrays are written.")
    match entry.in_place:
        case (Literal(value=output), *conditions):
            sentences.append(f"It may be {output} itself{' in some cases' * bool(conditions)}.")
    sentences += _rules_about(parameter, text)
    if parameter.omits:
        sentences.append(f"If it is true, {parameter.omits} is not asked for, and is 0.")
    if isinstance(parameter.kept_by, Variable):
        sentences.append(f"It is kept alive by {parameter.kept_by.name}.")
    if parameter.consumed:
        sentences.append("The call destroys it.")
    return " ".join(dict.fromkeys(sentences))


def _result(result: Result) -> str:
    name = f"`{result.name}`" if result.name else "the result"
    match result.made_by:
        case results.Wrapped() as made:
            pass
        case results.Nullable(value=results.Wrapped() as made):
            pass
        case results.Holding(field=field):
            return f"The memory at `{field}` is freed with the last record that has it."
        case results.Ready():
            return "Returns False if the work is not done yet, and True if it is."
        case results.AttributeValue(key_name=key):
            return f"The type of {name} depends on `{key}`."
        case _:
            return ""
    if made.stream:
        return f"The caller owns {name}, and closing it frees it in the stream's order."
    if made.release:
        return f"The caller owns {name}, and may close it."
    return f"Closing {name} destroys nothing, since it is borrowed."


def _lengths(function: Function) -> Iterator[str]:
    """Of the arrays that it allocates and returns, where the caller's arguments decide them."""
    for entry in (each for each in function.entries if not each.measured):
        match entry.argument, entry.result:
            case kinds.OutputArray(capacity=capacity), results.Items(count=count):
                unit = "items"
            case kinds.OutputBytes(capacity), results.Characters(count, text=False):
                unit = "bytes"
            case _:
                continue

        length = Help(function, entry.name).shown(capacity)
        if re.fullmatch(r"\d+", length) or length in (each.name for each in function.parameters):
            yield f"There are {'at most ' * bool(count)}{length} {unit} in `{entry.name}`."


def _paragraphs(function: Function | Destroy | RawFunction) -> list[str]:
    if isinstance(function, RawFunction):
        return []
    if isinstance(function, Destroy):
        return [f"This is the same as `{function.parameter}.close()`."]
    named = [each.name for each in function.results if each.name]
    found = [_line(function, parameter) for parameter in function.parameters]
    sentences = [_result(result) for result in function.results]
    sentences += _lengths(function)
    if named:
        own = "its own result, then " if len(named) < len(function.results) else ""
        sentences.insert(0, f"Returns {own}{_listed(named)}.")
    if function.check and function.check.errno:
        sentences.append("If it fails, the exception is also the `OSError` for `errno`.")
    return list(filter(None, [*found, " ".join(filter(None, sentences))]))


def docstring(function: Function | Destroy | RawFunction) -> str:
    """With its quotes, and not indented."""
    lines = list(_prototype(function.symbol.prototype))
    if paragraphs := _paragraphs(function):
        lines.append("")
    for paragraph in paragraphs:
        # It may quote an expression from the spec.
        text = re.sub(r'[\\"\s]+', " ", paragraph)
        lines += _wrapped(text) if len(text) > _WIDTH else [text]
    return _quoted(lines, function.symbol.comment)


def class_docstring(cls: Class) -> str:
    return _quoted([f"C's `{cls.c_name}`."], cls.comment)


def _escaped(line: str) -> str:
    """A header's comment stays text, whatever it holds."""
    return "".join(
        (
            letter
            if letter.isprintable() and letter not in '\\"'
            else ascii(letter)[1:-1].replace('"', '\\"')
        )
        for letter in line
    )


def _quoted(lines: list[str], comment: str) -> str:
    lines = [*lines, "", *map(_escaped, comment.split("\n"))] if comment else lines
    return f'"""{lines[0]}"""' if len(lines) == 1 else '"""' + "\n".join(lines) + '\n"""'
