"""The `cubindgen` command."""

import argparse
import atexit
import gc
import json
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from .errors import InputError

_DRIFT, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cubindgen", description="Generate typed ctypes bindings from C and C++ headers."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in (
        ("generate", "write a package of bindings"),
        ("check", "generate in memory; show a diff and exit 1 if the package on disk differs"),
    ):
        add = commands.add_parser(name, help=purpose, description=purpose).add_argument
        add("inputs", nargs="*", help="headers, .toml specs or shipped specs (headers/*.toml)")
        add("--name", help="the package's name (the first header's, or cubind for specs)")
        add("--library", default="", metavar="FILE", help="the shared library (libNAME.so)")
        add("-o", "--output", type=Path, metavar="DIR", help="where the package goes (generated)")
        for flag, dest, metavar, text in (
            ("-I", "includes", "DIR", "search here first for included files"),
            ("-D", "defines", "NAME[=VALUE]", "define a macro"),
            ("--only", "only", "GLOB", "bind only the files with such names"),
            ("--type", "types", "NAME=C++TYPE", "bind a C++ value type"),
        ):
            add(flag, dest=dest, action="append", default=[], metavar=metavar, help=text)
        add("--no-format", action="store_true", help="skip black")
        add("--strict", action="store_true", help="refuse a spec with an entry that does nothing")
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


def _generate(arguments: argparse.Namespace) -> int:
    # The run makes many objects and almost no cycles, so collecting, at exit too, is wasted time.
    gc.set_threshold(300_000, 50, 100)
    atexit.register(gc.freeze)
    from . import pipeline, targets
    from .emit import output

    first = Path((arguments.inputs or [""])[0])
    name = arguments.name or (first.stem if first.suffix.lower() not in ("", ".toml") else "cubind")
    options = targets.Options(
        targets.check_name(name, "--name:"),
        arguments.library,
        *(tuple(getattr(arguments, key)) for key in ("includes", "defines", "only", "types")),
    )
    chosen = targets.resolve(arguments.inputs, options)
    files, libraries = pipeline.build(chosen, not arguments.no_format, arguments.strict, _say)
    folder = arguments.output or Path("generated")
    package = folder / name
    if arguments.command == "check":
        whole = not arguments.inputs and not arguments.output
        found = list(output.differences(files, package, folder if whole else package))
        advice = "run `cubindgen generate` with the same arguments, and remove any stray file"
        print(
            *found,
            f"{package} is out of date: {advice}" if found else f"{package} is up to date",
            sep="\n",
        )
        return _DRIFT if found else 0
    changed = output.write(files, package)
    for library in libraries:
        print(f"{library.name}: {library.report.summary}")
    print(f"{'wrote' if changed else 'no change in'} {package}; REPORT.md says what was left out")
    return 0


def _diff(arguments: argparse.Namespace) -> int:
    from .api import diff, records

    changes = diff.compare(records.load(arguments.old), records.load(arguments.new))
    if arguments.json:
        print(json.dumps([vars(change) for change in changes], indent=1))
    else:
        breaking = sum(change.breaks for change in changes)
        print(*changes, f"{len(changes)} changes, of which {breaking} break callers", sep="\n")
    return _DRIFT if any(change.breaks for change in changes) else 0


def _explain(arguments: argparse.Namespace) -> int:
    from .api import explain, records

    print(explain.explain(arguments.name, records.load(arguments.package or records.installed())))
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return {"diff": _diff, "explain": _explain}.get(arguments.command, _generate)(arguments)
    except InputError as error:
        _say(f"cubindgen: {error}")
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        _say(f"cubindgen: {error.filename or 'error'}: {error.strerror or error}")
    except KeyboardInterrupt:
        return _INTERRUPTED
    return _BAD_INPUT
