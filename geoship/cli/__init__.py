"""The command line. Each command has a file, and imports its work only when it runs."""

import logging
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from geoship import __version__
from geoship.errors import GeoshipError

COMMANDS = ["detect", "inspect", "match", "report", "fogify", "dataset", "train", "evaluate", "models"]


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f"geoship.cli.{name}").command if name in COMMANDS else None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="geoship")
def geoship() -> None:
    """Find ships in large optical satellite scenes.

    Start with: geoship detect scene.tif -o ships.gpkg

    Add --debug to any command to see the traceback of an error.
    """


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status. A command may return one of its own."""
    arguments = sys.argv[1:] if arguments is None else arguments
    messages = logging.StreamHandler()
    log = logging.getLogger("geoship")
    log.setLevel(logging.INFO)
    log.addHandler(messages)
    try:
        return geoship.main([word for word in arguments if word != "--debug"], "geoship", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.Abort:
        return _fail("stopped.", 130)
    except Exception as error:
        if "--debug" in arguments:
            raise
        return _fail(_explain(error), getattr(error, "exit_code", 2))
    finally:
        log.removeHandler(messages)


def run() -> NoReturn:
    """The `geoship` program.

    Every file is closed once `main` returns. Python's own exit would then take a tenth of a second to unload the
    libraries, and after Ctrl-C would wait for any thread that is stuck on a server.
    """
    # geoship has a thread for each core already, and starting OpenBLAS's own is slow.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = main()
    for stream in (sys.stdout, sys.stderr):
        with suppress(BrokenPipeError):
            stream.flush()
    os._exit(status)


def _explain(error: Exception) -> str:
    match error:
        case GeoshipError():
            return str(error)
        case click.UsageError(ctx=click.Context(command_path=command)):
            return f"{error.format_message()} See `{command} --help`."
        case click.ClickException():
            return error.format_message()
        case OSError(filename=str(path)):
            return f"{path}: {error.strerror}. Check the path, its permissions and the free space."
    return f"unexpected {type(error).__name__}: {error}. Run again with --debug, and report what it prints."


def _fail(message: str, status: int) -> int:
    click.echo(f"geoship: {' '.join(message.splitlines())}", err=True)
    return status
