"""The same expressions as the binds of an XForms 2.0 page, in XPath 3.0."""

import datetime
import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from rspn.cells.expressions import LITERALS, Expr, reachable
from rspn.cells.fields import Field
from rspn.cells.operations import OPERATIONS, as_text
from rspn.cells.placing import needing_cells
from rspn.cells.predict import Form, shown_answers
from rspn.errors import InputError
from rspn.tables.columns.dates import EPOCH

_NAMESPACES = {
    "xmlns": "http://www.w3.org/1999/xhtml",
    "xmlns:xf": "http://www.w3.org/2002/xforms",
    "xmlns:ev": "http://www.w3.org/2001/xml-events",
    "xmlns:xs": "http://www.w3.org/2001/XMLSchema",
    "xmlns:math": "http://www.w3.org/2005/xpath-functions/math",
}
_HELD = ("given", "field", "position", "previous")
"""These have a node whose value is set, not calculated."""
_TEXT = ("text", "field", "label", "as_text", "lower", "join")


def write_page(path: Path, title: str, form: Form) -> None:
    answers, note = shown_answers(form)
    shown = [*(answer.value for answer in answers), note]
    page = Element("html", _NAMESPACES)
    head, body = SubElement(page, "head"), SubElement(page, "body")
    SubElement(head, "title").text = SubElement(body, "h1").text = title
    binds = _Binds(SubElement(head, "xf:model", {"version": "2.0", "xpath-version": "3.0"}), shown)
    for column in form.fields.in_order():
        _add_input(body, column, binds)
    for expr in shown:
        _control(body, "xf:output", expr.name, binds.nodes[expr].tag)
    before = [expr for expr in binds.nodes if expr.op == "previous"]
    for position in (binds.nodes[expr].tag for expr in binds.nodes if expr.op == "position"):
        _control(body, "xf:output", "step", position)
        fed_back = {binds.nodes[expr].tag: binds.read(expr.args[0]) for expr in before}
        _button(body, "Step", fed_back | {position: ". + 1"})
        _button(body, "Start again", {position: "1"})
    ElementTree.indent(page)
    ElementTree.ElementTree(page).write(path, "utf-8", xml_declaration=True)


class _Binds:
    """One flat instance, with a node wherever a workbook would have a cell."""

    def __init__(self, model: Element, shown: list[Expr]) -> None:
        self.instance = SubElement(SubElement(model, "xf:instance"), "network", xmlns="")
        exprs = [e for e in reachable(shown, lambda _: False) if e.op not in (*LITERALS, "list")]
        self.texts: set[Expr] = set()
        self._find_texts(exprs)
        held = [expr for expr in exprs if expr.op in _HELD]
        wanted = [*shown, *held, *(arg for expr in held for arg in expr.args)]
        self.nodes: dict[Expr, Element] = {}
        for expr in needing_cells([], exprs, wanted):
            node = self.add(expr)
            if expr.op in ("given", "position"):
                node.text = repr(expr.data).replace("inf", "INF") if expr.op == "given" else "1"
        for expr, node in self.nodes.items():
            if expr.op not in _HELD:
                SubElement(model, "xf:bind", ref=node.tag, calculate=self.spell(expr))

    def add(self, expr: Expr) -> Element:
        if expr not in self.nodes:
            names = {"name": expr.name} if expr.name else {}
            self.nodes[expr] = SubElement(self.instance, f"n{len(self.nodes) + 1}", names)
        return self.nodes[expr]

    def _find_texts(self, exprs: list[Expr]) -> None:
        for expr in [*exprs, *exprs]:  # twice, since a carried one is older than its operand
            passed = {"where": expr.args[1:], "keep": expr.args, "carried": expr.args}
            passed["previous"] = expr.args
            if expr.op in _TEXT or any(
                arg.op == "text" or arg in self.texts for arg in passed.get(expr.op, ())
            ):
                self.texts.add(expr)
            if expr.op == "item" and expr.args[0].data.dtype == object:
                self.texts.add(expr)

    def read(self, expr: Expr, as_test: bool = False) -> str:
        if expr in self.nodes:
            return f"{'string' if expr in self.texts else 'number'}(../{self.nodes[expr].tag})"
        return self.spell(expr, as_test)

    def spell(self, expr: Expr, as_test: bool = False) -> str:
        if expr.op in LITERALS:
            return _literal(expr.data)
        if expr.op == "list":
            return f"({', '.join(map(_literal, expr.data.tolist()))})"
        if expr.op == "call":
            raise InputError(f"The appliance {expr.name!r} has a cell formula, but none in XPath.")
        args = [self.read(arg, expr.op == "where" and not k) for k, arg in enumerate(expr.args)]
        if expr.op in ("keep", "carried"):
            return args[0]
        if expr.op == "dot":
            args = [f"{a} * {b}" for a, b in zip(args, args[len(args) // 2 :], strict=False)]
        if expr.op in ("dot", "sum", "amax"):
            return f"{'max' if expr.op == 'amax' else 'sum'}(({', '.join(args)}))"
        operation = OPERATIONS[expr.op]
        text = str(operation.xpath).format(*args)
        return f"number({text})" if operation.is_test and not as_test else text


def _literal(value: Any) -> str:
    if isinstance(value, str | bool):
        return "'" + as_text(value).replace("'", "''") + "'"
    if not math.isfinite(value):
        return f"number('{repr(value).upper().replace('NAN', 'NaN')}')"
    text = repr(value) if "e" in repr(value) else f"{value!r}e0"
    return f"({text})" if text.startswith("-") else text


def _add_input(body: Element, column: Field, binds: _Binds) -> None:
    node, first = binds.add(column.cell), column.cell.data[0]
    if isinstance(first, float) and column.kind in ("date", "moment"):
        moment = EPOCH + datetime.timedelta(seconds=round(first * 86400))
        node.text = moment.isoformat().removesuffix("T00:00:00")
    else:
        node.text = (
            repr(first) if isinstance(first, float) and column.kind == "number" else as_text(first)
        )
    kind = "xf:input" if column.choices is None else "xf:select1"
    control = _control(body, kind, column.cell.name, node.tag)
    for choice in [] if column.choices is None else column.choices.data.tolist():
        item = SubElement(control, "xf:item")
        SubElement(item, "xf:label").text = SubElement(item, "xf:value").text = as_text(choice)


def _control(body: Element, kind: str, label: str, ref: str) -> Element:
    control = SubElement(SubElement(body, "p"), kind, ref=ref)
    SubElement(control, "xf:label").text = label
    return control


def _button(body: Element, label: str, values: dict[str, str]) -> None:
    """Nothing recalculates until the whole action is done, so the order does not matter."""
    trigger = SubElement(body, "xf:trigger")
    SubElement(trigger, "xf:label").text = label
    action = SubElement(trigger, "xf:action", {"ev:event": "DOMActivate"})
    for ref, value in values.items():
        SubElement(action, "xf:setvalue", ref=ref, value=value)
