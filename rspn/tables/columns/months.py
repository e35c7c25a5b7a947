"""The names of the months, whole or cut short, in the languages of western Europe."""

import unicodedata
from collections import defaultdict

_LANGUAGES = [
    names.split()
    for names in (
        "january february march april may june july august september october november december",
        "januar februar märz april mai juni juli august september oktober november dezember",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
        "dicembre",
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
        "januari februari maart april mei juni juli augustus september oktober november december",
        "januari februari mars april maj juni juli augusti september oktober november december",
        "januar februar marts april maj juni juli august september oktober november december",
        "januar februar mars april mai juni juli august september oktober november desember",
    )
]
_IRREGULAR = {"mrz": 3, "mrt": 3, "janner": 1}
ENGLISH = {name[:n]: month for month, name in enumerate(_LANGUAGES[0], 1) for n in (3, 4, None)}


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.lower())
    return "".join(filter(str.isalpha, letters))


def _by_beginning() -> dict[str, int]:
    """`jui` is left out, as it begins both juin and juillet."""
    months = defaultdict(set)
    for names in _LANGUAGES:
        for month, name in enumerate(map(_plain, names), 1):
            for length in range(3, len(name) + 1):
                months[name[:length]].add(month)
    return {start: own.pop() for start, own in months.items() if len(own) == 1} | _IRREGULAR


_MONTHS = _by_beginning()


def month_named(name: str) -> int | None:
    """1 to 12, whatever the letter case and the accents."""
    return _MONTHS.get(_plain(name))


def all_names(seen: dict[int, str]) -> list[str]:
    """The twelve months: those that were `seen`, and the others in their language and style."""
    pairs = [(month - 1, _plain(name)) for month, name in seen.items()]
    names = max(_LANGUAGES, key=lambda own: sum(_plain(own[at]).startswith(x) for at, x in pairs))
    if any(len(name) < len(names[at]) for at, name in pairs):
        names = [name[:3] if month_named(name[:3]) else name[:4] for name in names]
    example = next(iter(seen.values()))
    case = str.upper if example.isupper() else str.lower if example.islower() else str.title
    return [seen.get(month, case(name)) for month, name in enumerate(names, 1)]
