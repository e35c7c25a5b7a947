"""The names that each line of a function uses, read from its bytecode."""

import dis
import functools
import itertools
import linecache
import types
from collections import defaultdict
from pathlib import PurePath
from typing import Any, NamedTuple

_BY_ANY_NAME = frozenset(["vars", "__dict__", "__getattribute__", "attrgetter"])
_SELF = "LOAD_FAST", "self"


class Line(NamedTuple):
    attributes: set[str]
    globals: set[str]
    imports: set[str]
    cells: set[str]
    opened: set[str]
    """Dotted names of the objects that it reads attributes of by a computed name; "" for any."""


@functools.lru_cache(maxsize=4096)
def lines_of(code: types.CodeType) -> dict[int, Line]:
    by_line = defaultdict(list)
    for instruction in dis.get_instructions(code):
        by_line[instruction.positions and instruction.positions.lineno].append(instruction)
    lines: dict[Any, Line] = defaultdict(lambda: _line([]))
    lines.update({number: _line(instructions) for number, instructions in by_line.items()})
    return lines


def quoted(code: types.CodeType, number: int) -> str:
    """A sentence that points at the line."""
    text = linecache.getline(code.co_filename, number).strip()
    return f" See {PurePath(code.co_filename).name}:{number}{f': {text}' if text else '.'}"


def _line(instructions: list[dis.Instruction]) -> Line:
    line = Line(set(), set(), set(), set(), set())
    for index, instruction in enumerate(instructions):
        operation, name = instruction.opname, instruction.argval
        if not isinstance(name, str) or not name.replace(".", "_").isidentifier():
            continue
        if operation == "IMPORT_NAME":
            line.imports.add(name)
        elif operation.endswith("_DEREF"):
            line.cells.add(name)
        elif operation.endswith(("_GLOBAL", "_NAME")):
            line.globals.add(name)
        elif operation.endswith(("_ATTR", "_METHOD", "_CONST", "_FROM")):
            line.attributes.add(name)
        if (operation, name) == ("LOAD_GLOBAL", "getattr"):
            line.opened.update(_opened_by_getattr(instructions, index))
        elif name in _BY_ANY_NAME and operation in ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD"):
            owner = instructions[index - 1]
            is_own = index and name == "__dict__" and (owner.opname, owner.argval) == _SELF
            line.opened.add("self" if is_own else "")
    return line


def _opened_by_getattr(instructions: list[dis.Instruction], index: int) -> list[str]:
    """Its first argument if that is a dotted name, or nothing if the second is a constant."""
    first, *rest = instructions[index + 1 :] or instructions[index:]
    chain = [first, *itertools.takewhile(lambda later: later.opname == "LOAD_ATTR", rest)]
    rest = rest[len(chain) - 1 :]
    is_stored = any(i.opname.startswith("STORE") and i.argval == first.argval for i in instructions)
    is_variable = first.opname in ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL") and not is_stored
    if not rest or not is_variable or _is_part_of_more(first, rest):
        return [""]
    if rest[0].opname == "LOAD_CONST" and not _is_part_of_more(rest[0], rest[1:]):
        is_joined = any(later.opname == "BUILD_STRING" for later in rest)
        if not is_joined:
            return []
    return [".".join(link.argval for link in chain)]


def _is_part_of_more(instruction: dis.Instruction, later: list[dis.Instruction]) -> bool:
    """Whether a longer expression starts at the same column."""
    columns = [each.positions and each.positions.col_offset for each in (instruction, *later)]
    return columns[0] in columns[1:]
