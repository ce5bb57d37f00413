"""A function's docstring: its C prototype, then a sentence for what each role implies."""

import functools
import re
import textwrap
from collections.abc import Iterator

from ..model import kinds, results, rules
from ..model.classes import Class
from ..model.expressions import Literal, Node, Variable
from ..model.functions import Destroy, Function, Parameter, RawFunction, Result
from . import expressions
from .names import bare

_WIDTH = 88
_PLACES = {"device": "device memory", "host": "host memory", "memory": "host or device memory"}


@functools.cache
def _prototype(prototype: str) -> tuple[str, ...]:
    text = f"`{prototype}`".replace("\\", "\\\\").replace('"', "'")
    if len(text) <= _WIDTH:
        return (text,)
    # Only after a comma, so that a parameter stays on one line.
    text = text.replace(" ", "\0").replace(",\0", ", ")
    lines = textwrap.wrap(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return tuple(line.replace("\0", " ") for line in lines)


def _listed(names: list[str]) -> str:
    quoted = [f"`{name}`" for name in names]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


class _Writer:
    def __init__(self, function: Function) -> None:
        self.rules, self.entries = function.rules, {each.name: each for each in function.entries}
        # What the variables stand for that are no parameters.
        self.meanings = {each.name: each.value for each in function.entries if each.value}
        self.meanings |= {f"_{each.name}": Variable(each.name) for each in function.parameters}

    def shown(self, node: Node) -> str:
        """An expression as a reader of the signature would put it."""
        return f"`{expressions.write(node, bare(), self.part, self.meanings)}`"

    def part(self, node: Node) -> str:
        match node:
            case kinds.Length(array=array) | kinds.Part(holder=array, part="count"):
                return f"len({expressions.write(array, bare(), self.part, self.meanings)})"
            case kinds.Part(holder=holder):
                return f"{expressions.write(holder, bare(), self.part, self.meanings)}.nbytes"
        return "..."

    def memory(self, place: str, element: Node | None) -> str:
        if isinstance(element, Literal) and element.value:
            return f"{_PLACES[place]} with {element.value} elements"
        return _PLACES[place]

    def about(self, name: str, kind: kinds.Kind) -> Iterator[str]:
        match kind:
            case kinds.Handle(filled_in=True):
                yield f"The call fills in {name}."
            case kinds.Record(changes=True):
                yield f"The call changes {name}."
            case kinds.Record(pad=Node() as pad):
                yield f"Fields left out of {name} are {self.shown(pad)}."
            case kinds.Cell(changes=True):
                yield f"The new value of {name} is returned."
            case kinds.Sequence(length=Node() as length):
                yield f"{name} is a sequence on the host, of length {self.shown(length)}."
            case kinds.Sequence(at_least=Node() as length):
                yield f"{name} is a sequence on the host, at least {self.shown(length)} long."
            case kinds.Sequence():
                yield f"{name} is a sequence on the host, and C is told its length."
            case kinds.BufferList(sizes_name=sizes):
                yield f"{name} is a sequence of buffers, each checked against `{sizes}`."
            case kinds.PointerTable(count=count, written=written):
                choices = "device arrays, each checked, or a device array of their addresses"
                yield f"{name} is a list of {self.shown(count)} {choices}."
                if written:
                    yield "The call may write to them."
            case kinds.Options():
                yield f"{name} maps each option to a number or a buffer."
            case kinds.CountedText():
                yield f"C is told the length of {name}, in bytes of UTF-8."
            case kinds.Attribute(key_name=key) | kinds.Variadic(key_name=key):
                yield f"The type of {name} depends on `{key}`."
            case kinds.Callback():
                yield f"{name} is kept alive for as long as the library may call it."
            case kinds.UserData(callback_name=callback):
                yield f"{name} is any object, and `{callback}` gets it back."
            case kinds.KernelArguments():
                yield f"{name} holds numbers, records and device arrays, each checked."
            case kinds.Buffer(place=place, element=element, nbytes=nbytes, written=written):
                checked = ", checked for size" if nbytes else ""
                yield f"{name} is {self.memory(place, element)}{checked}."
                if written:
                    yield "The call may write to it."
            case kinds.Operand(descriptor=descriptor, written=written):
                yield f"{name} is device memory, checked against {self.shown(descriptor)}."
                if written:
                    yield "The call may write to it."
            case kinds.SizedBuffer(place=place, element=element):
                choices = "a buffer, `(address, nbytes)` or None"
                yield f"{name} is {self.memory(place, element)}, with its size: {choices}."
            case kinds.Extent(buffers=buffers):
                yield f"{name} is checked against {_listed([*buffers])}."
                yield f"None stands for all of `{buffers[-1]}`."
            case kinds.Scale(descriptor=descriptor):
                described = f"{self.shown(descriptor)} describes doubles"
                yield f"{name} goes as a double if {described}, and otherwise as a float."
            case kinds.Scalar(on_device=Node()):
                yield f"In device pointer mode, {name} is a device array."
            case kinds.ScalarResult(read=True, scalar=scalar):
                yield f"The new value of {name} is returned."
                yield from self.about(name, scalar)
            case kinds.ScalarResult():
                yield f"In device pointer mode, {name} is the device array that gets the result."

    def parameter(self, parameter: Parameter) -> str:
        name = f"`{parameter.name}`"
        sentences = list(self.about(name, parameter.kind))
        if self.entries[parameter.name].unused:
            sentences.append(f"{name} may be None only where the call does not use it.")
        if self.entries[parameter.name].reports:
            sentences.append("Without it, the call waits, and raises if the method has failed.")
        match self.entries[parameter.name].in_place:
            case (Literal(value=output), *conditions):
                sentences.append(f"It may be `{output}`{' in some cases' * bool(conditions)}.")
        for rule in self.rules:
            match rule:
                case rules.Required(name=parameter.name, complaint=complaint):
                    sentences.append(f"{name} {complaint}.")
                case rules.Placed(name=parameter.name, on_device=where):
                    sentences.append(f"{self.shown(where)} decides which of the two.")
                case rules.Aligned(name=parameter.name, alignment=Literal(value=alignment)):
                    sentences.append(f"{name} must be aligned to {alignment} bytes.")
                case rules.FieldSizes(name=parameter.name):
                    sentences.append(f"The arrays in {name} are checked for size.")
        if parameter.omits:
            sentences.append(f"With {name}, `{parameter.omits}` is not asked for, and is 0.")
        if isinstance(parameter.kept_by, Variable):
            sentences.append(f"`{parameter.kept_by.name}` keeps {name} alive.")
        if parameter.consumed:
            sentences.append(f"The call destroys {name}.")
        return " ".join(sentences)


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


def _paragraphs(function: Function | Destroy | RawFunction) -> list[str]:
    if isinstance(function, RawFunction):
        return []
    if isinstance(function, Destroy):
        return [f"This is the same as `{function.parameter}.close()`."]
    writer, named = _Writer(function), [each.name for each in function.results if each.name]
    found = [writer.parameter(parameter) for parameter in function.parameters]
    sentences = [_result(result) for result in function.results]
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
        lines += textwrap.wrap(text, _WIDTH) if len(text) > _WIDTH else [text]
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
