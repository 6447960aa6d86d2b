"""The command line. Each command is a module with `add_arguments` and `run`, which imports what it needs."""

import argparse
import atexit
import gc
import io
import signal
import sys
import warnings
from collections.abc import Sequence

from floodvit.cli import (
    assess,
    batch,
    compare,
    context,
    correct,
    data,
    demo,
    evaluate,
    explain,
    inspect,
    predict,
    status,
    train,
)
from floodvit.cli.options import Parser, complain
from floodvit.errors import FloodvitError, InputError
from floodvit.version import __version__

_COMMANDS = {
    "predict": predict,
    "assess": assess,
    "inspect": inspect,
    "context": context,
    "explain": explain,
    "correct": correct,
    "compare": compare,
    "batch": batch,
    "status": status,
    "train": train,
    "evaluate": evaluate,
    "data": data,
    "demo": demo,
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0 done, 2 refused, 1 anything else."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    # A scheduler's request to stop unwinds the stack, so that partial output is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # rasterio hides this one as it draws polygons, but not while another thread is changing the filters.
    warnings.filterwarnings("ignore", "Dataset has no geotransform")
    # Searching the libraries' objects for cycles, as they load and again at exit, is wasted time.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    try:
        arguments = _parse(list(sys.argv[1:] if argv is None else argv))
        return arguments.run(arguments)
    except (FloodvitError, OSError) as error:
        complain(error)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        complain("interrupted")
        return 1


def _skip_last_collection() -> None:
    # Triton, which comes with torch, would print each of its objects as leaked.
    if "triton" not in sys.modules:
        gc.freeze()


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser(prog="floodvit", description="Flood maps from radar and optical satellite scenes.")
    parser.add_argument("--version", action="version", version=f"floodvit {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        # Options are declared with the settings, whose modules are slow to import.
        if argv[:1] == [name]:
            module.add_arguments(command)
    # Paths, options and overrides may come in any order, which argparse allows only below the subcommand.
    if argv and argv[0] in _COMMANDS:
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)
