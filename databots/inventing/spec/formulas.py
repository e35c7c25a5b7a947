"""Arithmetic on columns. It is parsed into plain data, and never executed as a program."""

import ast
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.tables import Table

Formula = Any
"""A number, a column's name, or [operation, *formulas].

Once bound to a problem, each name is replaced by ["choice", index] or ["output", index].
"""

MAX_LENGTH = 2000
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_ARITHMETIC = {"+": torch.add, "-": torch.sub, "*": torch.mul, "/": torch.div, "^": torch.pow}
_UNARY = {name: getattr(torch, name) for name in ("abs", "sqrt", "exp", "log", "log10")}
_BINARY = {"min": torch.minimum, "max": torch.maximum}
_OPERATIONS: dict[str, Any] = _ARITHMETIC | _UNARY | _BINARY
_AS_PYTHON = str.maketrans({"^": "**", "×": "*", "·": "*", "÷": "/", "−": "-", "²": "**2"})
_CALL = rf"(?:{'|'.join(_UNARY | _BINARY)})\s*\("
_QUOTED = r"""`[^`]+`|"[^"]+"|'[^']+'|\[[^\]]+\]"""
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_IN_WORD = r"[^\W²]"


def names_pattern(table: Table) -> str:
    """Matches a column in a formula: the longest name that fits, or anything in quotes."""
    names = [x for x in table.names if not re.fullmatch(rf"{_NUMBER}|\W+", x, re.IGNORECASE)]
    patterns = [
        re.escape(name) + f"(?!{_IN_WORD})" * name[-1].isalnum() + r"(?!\s*\()" * _is_call(name)
        for name in sorted(names, key=len, reverse=True)
    ]
    return "|".join([*patterns, _QUOTED])


def parse(table: Table, text: str) -> Formula:
    """The formula that `text` spells. A column's name may hold spaces, brackets or signs."""
    if text in table.columns:
        return text
    if len(text) > MAX_LENGTH:
        raise InputError(f"A formula may have {MAX_LENGTH:,} characters, not {len(text):,}.")
    names: list[str] = []

    def placeholder(token: re.Match[str]) -> str:
        if not (name := token["name"] or token["word"]):
            return token[0].lower()
        is_quoted = re.fullmatch(_QUOTED, name) and name not in table.columns
        names.append(table[name[1:-1] if is_quoted else name].name)
        return f" _{len(names) - 1} "

    tokens = rf"(?P<name>{names_pattern(table)})|{_CALL}|{_NUMBER}|(?P<word>{_IN_WORD}+)"
    try:
        source = re.sub(tokens, placeholder, text, flags=re.IGNORECASE).translate(_AS_PYTHON)
        formula = _from_syntax(ast.parse(source.strip(), mode="eval").body, names)
    except (InputError, SyntaxError, ValueError, RecursionError, OverflowError) as error:
        if column := table.find(text):  # which forgives spacing, dots and dashes
            return column.name
        if isinstance(error, InputError):
            raise (
                error
                if re.search(r"[-+*/]", text.translate(_AS_PYTHON))
                else InputError(table.lacks(text))
            ) from None
        raise InputError(
            f"{text!r} is not a column or a formula. A formula has columns, numbers, + - * / ^, "
            f"brackets and {', '.join(_UNARY | _BINARY)}, as in 0.5*a + max(b, `c d`)."
        ) from None
    return formula if names else table[text].name


def leaves(formula: Formula) -> Iterator[Any]:
    """Each column that it reads: a name, or once it is bound, a kind and an index."""
    if isinstance(formula, str):
        yield formula
    elif isinstance(formula, list | tuple):
        is_operation = formula[0] in _OPERATIONS
        yield from (x for part in formula[1:] for x in leaves(part)) if is_operation else [formula]


def bind(formula: Formula, leaf: Callable[[str], Formula]) -> Formula:
    """With `leaf(name)` in the place of each name."""
    if isinstance(formula, list):
        return [formula[0], *(bind(part, leaf) for part in formula[1:])]
    return leaf(formula) if isinstance(formula, str) else formula


def evaluate(formula: Formula, designs: Tensor, outputs: Tensor) -> Tensor:
    """A bound formula of [..., size] and [..., outputs], as [..., 1]."""
    if isinstance(formula, int | float):
        return designs.new_tensor([formula])
    operation, *parts = formula
    if operation not in _OPERATIONS:
        return (designs if operation == "choice" else outputs)[..., parts[0] : parts[0] + 1]
    if operation == "^" and isinstance(parts[1], float):  # whose gradient needs no logarithm
        return evaluate(parts[0], designs, outputs) ** parts[1]
    return _OPERATIONS[operation](*(evaluate(part, designs, outputs) for part in parts))


def _is_call(name: str) -> bool:
    return name.lower() in _OPERATIONS


def _from_syntax(node: ast.expr, names: list[str]) -> Formula:
    match node:
        case ast.Constant(int() | float() as number) if math.isfinite(number):
            return float(number)
        case ast.Name(name) if name.startswith("_"):
            return names[int(name[1:])]
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            part, factor = _from_syntax(operand, names), -1.0 if isinstance(sign, ast.USub) else 1.0
            return factor * part if isinstance(part, float) else ["*", factor, part]
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return [_OPERATORS[type(sign)], _from_syntax(left, names), _from_syntax(right, names)]
        case ast.Call(ast.Name(name), parts, []) if name in {1: _UNARY, 2: _BINARY}.get(
            len(parts), ()
        ):
            return [name, *(_from_syntax(part, names) for part in parts)]
    raise SyntaxError
