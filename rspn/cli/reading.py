"""The options of every command that reads a table."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])

# Text, because a Path would spoil a URL's slashes and show its password in a usage error.
Source = Annotated[
    str,
    typer.Argument(
        metavar="FILE|URL",
        help="CSV, TSV, xlsx, xlsm, xls, ods, an SQLite file, or a database's SQLAlchemy URL.",
    ),
]

_ONE, _MANY = str | None, list[str] | None
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "sheet": (_ONE, "NAME", "The sheet that has the table."),
    "range": (_ONE, "A1:F90", "The table's cells, with its header."),
    "table": (_ONE, "NAME", "The database's table or view: NAME or SCHEMA.NAME."),
    "ignore": (_MANY, "COL", "Leave this column out. Repeatable."),
    "category": (_MANY, "COL", "Read this column as labels, digits or not. Repeatable."),
    "number": (_MANY, "COL", "Read this column as a quantity, not a code or an ID. Repeatable."),
    "decimal": (_ONE, ".|,", "The decimal mark, where cells leave it open."),
    "dates": (_ONE, "dmy|mdy", "The order in dates, where they leave it open."),
}


def reads_tables(*left_out: str) -> Callable[[Command], Command]:
    """Give a command the options of `ReadOptions`, which reach it as `**reading`."""

    def add_options(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        shared = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind, typer.Option(f"--{name}", metavar=metavar, help=text)],
            )
            for name, (kind, metavar, text) in _OPTIONS.items()
            if name not in left_out
        ]
        command.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
        command.__annotations__ |= {option.name: option.annotation for option in shared}
        return command

    return add_options
