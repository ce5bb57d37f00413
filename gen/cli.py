"""The `cubindgen` command."""

import argparse
import atexit
import gc
import json
import re
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .inputs.targets import Options

_DRIFT, _BAD_INPUT, _INTERRUPTED = 1, 2, 130

# Options that may be repeated: the flag, the key of `targets.Options`, the value and the purpose.
_FOR_READING = (
    ("-I", "includes", "DIR", "search here first for included files"),
    ("-D", "defines", "NAME[=VALUE]", "define a macro"),
    ("--only", "only", "GLOB", "bind only the files with such names"),
    ("--allow", "allow", "GLOB", "bind only the declarations with such names"),
    ("--deny", "deny", "GLOB", "leave out the declarations with such names"),
    ("--shim", "shim", "GLOB", "compile these inline functions at first use"),
)
_FOR_CXX = (
    ("--type", "types", "NAME=C++TYPE", "bind a C++ value type"),
    (
        "--kernel",
        "kernels",
        "NAME=INSTANCE",
        "make a launcher for an instance of a kernel's template",
    ),
)


def _add_header_options(add: Callable[..., object], *repeated: tuple[str, str, str, str]) -> None:
    add("--library", default="", metavar="FILE", help="the shared library (libNAME.so)")
    add("--pkg-config", default="", metavar="NAME", help="take -I, -D and the library from it")
    for flag, dest, metavar, text in repeated:
        add(flag, dest=dest, action="append", default=[], metavar=metavar, help=text)
    add("--comments", action="store_true", help="carry the header's comments into docstrings")


class _Version(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, *arguments: object, **named: object
    ) -> None:
        import importlib.metadata  # slow

        print(f"cubindgen {importlib.metadata.version('cubind')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cubindgen", description="Generate typed ctypes bindings from C and C++ headers."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True)
    purpose = "draft a spec from what a C header states"
    add = commands.add_parser("init", help=purpose, description=purpose).add_argument
    add("headers", nargs="+", metavar="header")
    add("--name", help="the spec's name, which will be its module's (the header's)")
    add("-o", "--output", type=Path, metavar="PATH", help="a folder, or a new .toml file (here)")
    _add_header_options(add, *_FOR_READING)
    for name, purpose in (
        ("generate", "write a package of bindings"),
        ("check", "generate in memory; show a diff and exit 1 if the package on disk differs"),
    ):
        add = commands.add_parser(name, help=purpose, description=purpose).add_argument
        add("inputs", nargs="*", help="headers, .toml specs or shipped specs (headers/*.toml)")
        add("--name", help="the package, which may be dotted (the header's name, or cubind)")
        add("-o", "--output", type=Path, metavar="DIR", help="where the package goes (generated)")
        _add_header_options(add, *_FOR_READING, *_FOR_CXX)
        add("--cxx", action="store_true", help="read the headers as C++, whatever their names")
        add("--no-format", action="store_true", help="skip black")
        add("--strict", action="store_true", help="refuse a spec with an entry that does nothing")
        add("--build-shim", action="store_true", help="compile the shim now, into the package")
        add(
            "--use-cubind",
            action="store_true",
            help="share the installed cubind's errors and types",
        )
    purpose = "record an older version's ABI for a spec, so that its bindings run on that too"
    add = commands.add_parser("record", help=purpose, description=purpose).add_argument
    add("specs", nargs="+", help=".toml specs or shipped specs")
    for flag, dest, metavar, text in _FOR_READING[:2]:
        add(flag, dest=dest, action="append", default=[], metavar=metavar, help=text)
    purpose = "what changed between two generated packages; exit 1 if it breaks callers"
    add = commands.add_parser("diff", help=purpose, description=purpose).add_argument
    add("old", type=Path)
    add("new", type=Path)
    add("--json", action="store_true", help="print a JSON list of changes")
    purpose = "a declaration's C form, its Python form, and the rule behind each parameter"
    add = commands.add_parser("explain", help=purpose, description=purpose).add_argument
    add("name", help="a C or Python name")
    add("--package", type=Path, metavar="DIR", help="a generated package (the installed cubind)")
    return parser


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _options(arguments: argparse.Namespace, name: str) -> "Options":
    from .inputs.targets import Options

    options = Options(name, arguments.library, is_cxx=getattr(arguments, "cxx", False))
    lists: dict[str, Any] = {
        key: tuple(getattr(arguments, key, ())) for _, key, _, _ in (*_FOR_READING, *_FOR_CXX)
    }
    return replace(options, pkg_config=arguments.pkg_config, comments=arguments.comments, **lists)


def _init(arguments: argparse.Namespace) -> int:
    from .commands import init
    from .inputs.targets import check_name

    path = arguments.output or Path()
    is_file = path.suffix.lower() == ".toml"
    name = arguments.name or re.sub(
        r"\W", "_", (path if is_file else Path(arguments.headers[0])).stem
    )
    path = path if is_file else path / f"{name}.toml"
    print(init.write(arguments.headers, _options(arguments, check_name(name, "--name:")), path))
    return 0


def _report(differences: list[str], package: Path, black: str) -> int:
    from .render.output import formatter_of

    if not differences:
        print(f"{package} is up to date")
        return 0
    advice = "run `cubindgen generate` with the same arguments, and remove any stray file"
    print(*differences, f"{package} is out of date: {advice}", sep="\n")
    in_code = any(re.match(r"changed: .*\.pyi?\n", each) for each in differences)
    if in_code and black and (earlier := formatter_of(package)) not in ("", black):
        print(
            f"It was formatted by black {earlier}, and this is {black}, which may be the whole "
            f"difference: install black=={earlier} to see"
        )
    return _DRIFT


def _record(arguments: argparse.Namespace) -> int:
    from . import pipeline
    from .inputs import targets

    options = targets.Options("record", "", tuple(arguments.includes), tuple(arguments.defines))
    for target in targets.resolve(arguments.specs, options):
        print(pipeline.record(target, _say))
    return 0


def _generate(arguments: argparse.Namespace) -> int:
    # The run makes many objects and almost no cycles, so collecting, at exit too, is wasted time.
    gc.set_threshold(300_000, 50, 100)
    atexit.register(gc.freeze)
    from . import pipeline
    from .inputs import targets
    from .render import output

    first = Path((arguments.inputs or [""])[0])
    name = arguments.name or (first.stem if first.suffix.lower() not in ("", ".toml") else "cubind")
    if name == "cubind" and arguments.use_cubind:
        raise InputError("--use-cubind needs a --name other than cubind")
    chosen = targets.resolve(arguments.inputs, _options(arguments, targets.library_name(name)))
    folder, is_check = arguments.output or Path("generated"), arguments.command == "check"
    package = folder.joinpath(*name.split("."))
    settings = pipeline.Settings(
        package,
        formatted=not arguments.no_format,
        strict=arguments.strict,
        uses_cubind=arguments.use_cubind,
        names_shim=arguments.build_shim,
        builds_shim=arguments.build_shim and not is_check,
    )
    files, libraries = pipeline.build(chosen, settings, _say)
    black = ""
    if settings.formatted:
        from .render.formatting import black_version

        black = black_version()
    if is_check:
        loaders = (each.calls.loader for each in libraries if each.calls)
        inside = [settings.locate(each.file) for each in loaders if each.is_inside]
        scope = package if arguments.inputs or arguments.output else folder
        return _report(list(output.differences(files, package, scope, inside)), package, black)
    changed = output.write(files, package, black)
    for library in libraries:
        print(f"{library.name}: {library.report.summary}")
    print(f"{'wrote' if changed else 'no change in'} {package}; REPORT.md says what was left out")
    return 0


def _diff(arguments: argparse.Namespace) -> int:
    from .commands import diff
    from .formats import api

    changes = diff.compare(api.load(arguments.old), api.load(arguments.new))
    if arguments.json:
        print(json.dumps([vars(change) for change in changes], indent=1))
    else:
        breaking = sum(change.breaks for change in changes)
        print(*changes, f"{len(changes)} changes, of which {breaking} break callers", sep="\n")
    return _DRIFT if any(change.breaks for change in changes) else 0


def _explain(arguments: argparse.Namespace) -> int:
    from .commands import explain
    from .formats import api

    print(explain.explain(arguments.name, api.load(arguments.package or api.installed())))
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        commands = {"diff": _diff, "explain": _explain, "init": _init, "record": _record}
        return commands.get(arguments.command, _generate)(arguments)
    except InputError as error:
        _say(f"cubindgen: {error}")
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        _say(f"cubindgen: {error.filename or 'error'}: {error.strerror or error}")
    except KeyboardInterrupt:
        return _INTERRUPTED
    return _BAD_INPUT
