"""What `rspn` and `databots` share: their look, their log and their exit status."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Sequence
from typing import Any

import typer
from typer.core import TyperGroup

from rspn.errors import InputError
from rspn.lazy import rare_collections
from rspn.ranks import place
from rspn.urls import without_urls


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """A usage error quotes the argument at fault. The context's `obj` has them all."""
        try:
            return super().invoke(ctx)
        except Exception as error:  # Typer does not export the class of its usage errors
            if hasattr(error, "format_message") and hasattr(error, "message"):
                error.message = without_urls(error.message, ctx.obj or ())
            raise


def new_app(purpose: str) -> typer.Typer:
    return typer.Typer(
        cls=_Commands,
        help=purpose,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


@rare_collections()
def run_app(app: typer.Typer, name: str, arguments: Sequence[str] | None) -> None:
    """Run a command and exit: 0 on success, 2 for bad input, 1 otherwise."""
    logger, handler = logging.getLogger(name), logging.StreamHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if leads() else logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors != "backslashreplace":
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does: a console may lack σ
    atexit.register(gc.freeze)  # or a full collection at exit walks all of torch and pandas
    given = sys.argv[1:] if arguments is None else arguments

    def fail(message: str, status: int) -> None:
        typer.echo(without_urls(message, given), err=True)
        sys.exit(status)

    try:
        app(arguments, prog_name=name, obj=given)
    except SystemExit as stop:
        if stop.code == 130:  # Typer's status for Ctrl-C
            fail("Interrupted.", 1)
        raise
    except InputError as error:
        fail(f"Error: {error}", 2)
    except MemoryError as error:
        fail(f"Error: {str(error) or 'Out of memory.'}", 1)
    except OSError as error:
        wrong_path = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)
        cause = f"{error.filename}: {error.strerror}." if error.filename else error
        fail(f"Error: {cause}", 2 if isinstance(error, wrong_path) else 1)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def leads() -> bool:
    """False in all but one of the processes that `torchrun` starts, so that one reports."""
    return place()[0] == 0
