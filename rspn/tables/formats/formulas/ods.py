"""An ods sheet's formulas, from OpenFormula into the notation of xlsx."""

import re
from collections.abc import Mapping

import formualizer

from rspn.tables.cell_names import Area
from rspn.tables.formats.formulas.formula import Formula, Formulas, Reference, computed_cells

_SPACED = re.compile(r"""("[^"]*"|'[^']*')| ?([-+*/^&=<>,]+) ?""")


def formulas_in(
    written: list[tuple[Area, str]], computed: list[Area], names: Mapping[str, str]
) -> Formulas:
    """`written` has each formula with the cells that repeat it, and `names` has ods addresses.

    `computed` are the areas of array formulas and pivot tables.
    """

    def resolved(name: str) -> Reference | None:
        address = names.get(name.casefold())
        return Reference.parse(_as_in_xlsx(f"=[{address}]")[1:], 0, 0) if address else None

    formulas: Formulas = {}
    for area, text in written:
        text = _as_in_xlsx(text[text.find("=") :])
        for cell in computed_cells(area):
            formulas[cell] = Formula.parse(text, *cell, resolved)
    for area in computed:
        for cell, filled in computed_cells(area).items():
            formulas[cell] = formulas.get(cell, filled)._replace(is_plain=False)
    return formulas


def _as_in_xlsx(text: str) -> str:
    try:
        tree = formualizer.parse(text, formualizer.FormulaDialect.OpenFormula)
    except (formualizer.ParserError, formualizer.TokenizerError):
        return text
    text = _SPACED.sub(lambda match: match[1] or match[2], tree.to_formula())
    return text.replace("COM.MICROSOFT.", "")
