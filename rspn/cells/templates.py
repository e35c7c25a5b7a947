"""An appliance's own formula, made into an operation's template that suits every locale."""

import re
from collections.abc import Collection, Iterator, Sequence

from rspn.cells.operations import OPERATIONS
from rspn.errors import InputError

_TOKEN = re.compile(r"""(?:"[^"]*")+|'[^']*'|\{[^{}]*\}|[\w.]*\(|[<>=]+|\w+|\S""")
_JOINS = ("CONCAT(", "CONCATENATE(")
_ON_TEXT = ("LEFT(", "RIGHT(", "MID(", "UPPER(", "LOWER(", "TRIM(", "SUBSTITUTE(", "LEN(")
"""Functions whose first argument becomes text."""


def template_of(formula: str, ports: Sequence[str], real: Collection[str]) -> str:
    """For `str.format`, with a slot for each port. The `real` ports hold decimals."""
    tokens = _TOKEN.findall(formula)
    if any(token.upper() in ("LET(", "LAMBDA(") for token in tokens):
        raise InputError(
            f"The formula {formula} uses LET or LAMBDA, which many programs lack. "
            "Write it without names."
        )
    if sum(token.endswith("(") for token in tokens) != tokens.count(")"):
        raise InputError(f"The brackets of the formula {formula} do not match.")
    slots = {f"{{{name}}}": f"{{{index}}}" for index, name in enumerate(ports)}
    in_english = _bracket("", iter(tokens), {f"{{{name}}}" for name in ports if name not in real})
    # Braces that hold no port's name are the formula's own.
    return re.sub(
        r"\{\w+\}|[{}]",
        lambda found: slots.get(found[0]) or re.sub("([{}])", r"\1\1", found[0]),
        in_english,
    )


def _bracket(function: str, tokens: Iterator[str], plain_ports: set[str]) -> str:
    """Up to its end. A number that becomes text there gets a decimal point, as in Python."""
    operands, signs = [""], []
    for token in tokens:
        if token == ")":
            break
        if token[0] in ",&<>=":
            operands.append("")
            signs.append(token)
        elif token.endswith("("):
            operands[-1] += f"{token}{_bracket(token.upper(), tokens, plain_ports)})"
        else:
            operands[-1] += token
    for index, operand in enumerate(operands):
        beside = signs[max(index - 1, 0) : index + 1]
        is_read = function in _JOINS or (function in _ON_TEXT and index == 0)
        becomes_text = "&" in beside or (is_read and set(beside) <= {","})
        is_plain = operand in plain_ports or operand.upper().startswith(('"', *_JOINS, *_ON_TEXT))
        if becomes_text and operand and not is_plain:
            operands[index] = OPERATIONS["as_text"].cell.format(operand)
    return "".join(operand + sign for operand, sign in zip(operands, [*signs, ""], strict=True))
