"""Enough of an XForms processor to play a page, with elementpath evaluating the XPath."""

import graphlib
import re
from xml.etree import ElementTree

from elementpath import XPathContext, get_node_tree
from elementpath.xpath30 import XPath30Parser

XF = "{http://www.w3.org/2002/xforms}"


class Page:
    def __init__(self, path):
        self.page = ElementTree.parse(path)
        self.parser = XPath30Parser(
            dict(ns for _, ns in ElementTree.iterparse(path, ["start-ns"]) if ns[0])
        )
        self.instance = self.page.find(f".//{XF}instance")[0]
        self.values = {node.tag: node.text or "" for node in self.instance}
        binds = {bind.get("ref"): bind.get("calculate") for bind in self.page.iter(f"{XF}bind")}
        order = graphlib.TopologicalSorter({ref: _reads(text) for ref, text in binds.items()})
        self.binds = {r: self.compiled(binds[r]) for r in order.static_order() if r in binds}

    def compiled(self, text):
        return self.parser.parse(text), _reads(text)

    def evaluate(self, ref, token, reads):
        """On a copy of only the nodes that it reads, since elementpath scans every sibling."""
        root = ElementTree.Element(self.instance.tag)
        for tag in dict.fromkeys([ref, *reads]):
            ElementTree.SubElement(root, tag).text = self.values[tag]
        tree = get_node_tree(root)
        result = token.evaluate(XPathContext(tree, item=tree.children[0]))
        text = str(result[0] if isinstance(result, list) else result)
        return {"inf": "INF", "-inf": "-INF"}.get(text, text)  # as XPath spells them

    def control(self, label):
        controls = (e for e in self.page.iter() if e.tag != f"{XF}item")
        return next(e for e in controls if e.findtext(f"{XF}label") == label)

    def type_in(self, values):
        for label, value in values.items():
            self.values[self.control(label).get("ref")] = "" if value is None else str(value)
        for ref, bind in self.binds.items():
            self.values[ref] = self.evaluate(ref, *bind)

    def press(self, label):
        for action in self.control(label).iter(f"{XF}setvalue"):
            ref = action.get("ref")
            self.values[ref] = self.evaluate(ref, *self.compiled(action.get("value")))

    def shows(self, label):
        return self.values[self.control(label).get("ref")]


def _reads(text):
    return re.findall(r"\(\.\./(n\d+)\)", text)
