"""The dc-tf command.

A subcommand is a module in this package. Its docstring is its help, and it defines
`define_flags(flags)` and `run(flags, args) -> exit status`, with its heavy imports inside `run`.
"""

import atexit
import difflib
import gc
import importlib
import sys
import textwrap
from collections.abc import Iterable, Sequence
from types import ModuleType

from absl import flags as absl_flags

import dc_tf
from dc_tf.cli.quiet import quiet_tensorflow
from dc_tf.errors import InputError, printable

COMMANDS = {
    "demo": "Take chairs apart and build new ones, with nothing to download.",
    "decompose": "Label the parts of shapes.",
    "swap": "Give one shape a part of another.",
    "mix": "Build a shape from the parts of several.",
    "interpolate": "Morph one shape, or one part of it, into another.",
    "sample": "Invent shapes, or a new part for a given shape.",
    "edit": "Build shapes by clicking, in a browser.",
    "rebuild": "Write the shape of a design that the editor saved.",
    "abstract": "Turn an image or a shape into a tree of simple primitives.",
    "prepare": "Turn labelled shapes into a data set.",
    "train": "Train a model, or resume its run.",
    "evaluate": "Measure a model as the paper does.",
    "export": "Write a SavedModel for TensorFlow Serving, or ONNX graphs.",
}
FAILED, MISUSED, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line, without the program's name, and returns its exit status."""
    if argv is None:  # The process is ours. Searching the libraries' objects for garbage took a tenth of it.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["help"]:
        words = [*words[1:2], "--help"]
    if not words or words[0] in ("--help", "-h"):
        print(_overview())
        return 0
    if words[0] == "--version":
        print(f"dc-tf {dc_tf.__version__}")
        return 0
    name = words[0]
    if name not in COMMANDS:
        hint = _did_you_mean(name, COMMANDS)
        report("dc-tf", f"there is no command {name!r}.{hint} See dc-tf --help.")
        return MISUSED

    try:
        with quiet_tensorflow():
            return _run(name, words[1:])
    except absl_flags.Error as error:
        report(f"dc-tf {name}", error)
        return MISUSED
    except (InputError, OSError) as error:
        report(f"dc-tf {name}", error)
        return FAILED
    except MemoryError:
        report(f"dc-tf {name}", "out of memory")
        return FAILED
    except KeyboardInterrupt:
        report(f"dc-tf {name}", "interrupted")
        return INTERRUPTED


def report(speaker: str, problem: Exception | str) -> None:
    """Prints a problem on one line of stderr. Control characters in a file's name are shown escaped."""
    print(f"{speaker}: {printable(describe(problem))}", file=sys.stderr)


def describe(problem: Exception | str) -> str:
    if isinstance(problem, OSError) and problem.filename and problem.strerror:
        return f"{problem.filename}: {problem.strerror.lower()}"
    return str(problem).strip()


def _run(name: str, words: list[str]) -> int:
    command = importlib.import_module(f"dc_tf.cli.{name}")
    flags = absl_flags.FlagValues()
    command.define_flags(flags)
    end = words.index("--") if "--" in words else len(words)
    if {"--help", "-h"} & set(words[:end]):
        print(_help(command, flags))
        return 0
    try:
        args = flags([name, *(_underscored(word, flags) for word in words[:end]), *words[end:]])[1:]
    except absl_flags.UnrecognizedFlagError as error:
        hint = _did_you_mean(f"--{error.flagname}", [f"--{flag}" for flag in flags])
        raise absl_flags.Error(
            f"there is no flag --{error.flagname}.{hint} See dc-tf {name} --help."
        ) from error
    return command.run(flags, args)


def _underscored(word: str, flags: absl_flags.FlagValues) -> str:
    """Lets --data-dir stand for --data_dir."""
    flag, equals, value = word.partition("=")
    name = flag[2:].replace("-", "_")
    return f"--{name}{equals}{value}" if word.startswith("--") and name in flags else word


def _did_you_mean(typed: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(typed.lower(), list(known), n=1, cutoff=0.7)
    return f" Did you mean {close[0]}?" if close else ""


def _overview() -> str:
    table = "\n".join(f"  {name:<13}{summary}" for name, summary in COMMANDS.items())
    return (
        "Take 3D shapes apart and build new ones from their parts.\n\n"
        f"usage: dc-tf COMMAND [ARGUMENTS] [FLAGS]\n\n{table}\n\n"
        "dc-tf COMMAND --help describes a command. Start with: dc-tf demo"
    )


def _help(command: ModuleType, flags: absl_flags.FlagValues) -> str:
    lines = [(command.__doc__ or "").strip(), "", "flags:"]
    for name in flags:
        flag = flags[name]
        text = flag.help.removeprefix("(no help available)").partition(";\n    repeat this option")[0]
        if flag.default not in (None, False, "", []) or (flag.default == 0 and not flag.boolean):
            shown = ",".join(map(str, flag.default)) if isinstance(flag.default, list) else flag.default
            text += f" (default: {shown})"
        title = f"  --{'[no]' if flag.boolean and flag.default is not False else ''}{name}  "
        lines.append(
            textwrap.fill(text, 100, initial_indent=f"{title:<22}", subsequent_indent=" " * 22) or title
        )
    return "\n".join(lines)
