"""Labels that are another label of their column, written in another way."""

import contextlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from rapidfuzz import process
from rapidfuzz.distance import OSA, Levenshtein

from databots.words.coding import Indices

_ESTABLISHED = 3
"""A label in this many rows can be another's usual form."""
_SLIP_RATE = 0.1
"""Of a label's rows, the most that share one typing slip, beyond the first."""
_CHARACTERS_A_SLIP, _SHORTEST, _LONGEST = 12, 3, 300
_MOST_PAIRS, _LONGEST_INDEXED, _TRIED = 4_000_000, 40, 4
_SEPARATORS = re.compile(
    r"(?<!\d)[\s.,'’_/]|[\s.,'’_/](?!\d)|(?<=[^\W\d])-(?=\w)|(?<=\w)-(?=[^\W\d])"
)
"""Between two digits a mark has meaning, and so has a sign, as in A- or C++."""
_COUNTING = re.compile(r"\b([^\W\d]|[ivx]+)\b|\d+")
"""What numbers the members of a series: Room 12, Type B, Phase III."""
_CUT_SHORT = re.compile(r"[^\W\d]{3,}\.")
_LETTERS = 15
"""How many initials are about equally likely."""


class Variant(NamedTuple):
    """`label` and `usual` are indices. A typo, unlike the others, could be another thing's name."""

    label: int
    usual: int
    how: str
    probability: float
    is_typo: bool = False


def variants(labels: list[str], counts: Indices) -> list[Variant]:
    """Each label that stands for a commoner one. `counts` has how many rows each label is in."""
    if counts.max(initial=0) < 2:  # no form is usual
        return []
    order = np.argsort(-counts, kind="stable").tolist()
    forms = [_form(label) for label in labels]
    found = {x.label: x for x in _restyled(labels, forms, counts, order)}
    order = [index for index in order if index not in found]
    found |= {x.label: x for x in _abbreviated(labels, forms, counts, order)}
    order = [index for index in order if index not in found]
    found |= {x.label: x for x in _cut_to_a_letter(forms, counts, order)}
    found |= {x.label: x for x in _mistyped([x.casefold() for x in labels], counts, order)}
    for index, variant in found.items():  # usa is USA, which is the long name
        while variant.usual in found:
            found[index] = variant = variant._replace(usual=found[variant.usual].usual)
    return list(found.values())


def is_typo_of(label: str, usual: str) -> bool:
    """Whether a few slips of one key each, or one swap, turn `usual` into `label`.

    The same slip made throughout counts once. Another number in a series is no slip.
    """
    is_numeral = not any(map(str.isalpha, label + usual))
    if is_numeral or _COUNTING.sub("#", label) == _COUNTING.sub("#", usual):
        return False
    if OSA.distance(label, usual, score_cutoff=1) <= 1:
        return True
    slips: set[tuple[str, str]] = set()
    for edit in Levenshtein.opcodes(usual, label):
        old, new = usual[edit.src_start : edit.src_end], label[edit.dest_start : edit.dest_end]
        if edit.tag == "replace" and len(old) <= 2:
            slips.update(zip(old, new, strict=True))
        elif edit.tag != "equal":
            if len(old + new) > 1:  # a syllable, as in "unpaid"
                return False
            slips.add((old, new))
    is_few = len(slips) <= 1 + len(usual) // _CHARACTERS_A_SLIP
    return is_few and 2 * OSA.distance(label, usual) <= len(usual)


def decoded(label: str) -> str | None:
    """The text that a label such as "CafÃ©" was, before UTF-8 was read as Windows-1252."""
    with contextlib.suppress(UnicodeError):
        return None if label.isascii() else label.encode("cp1252").decode()
    return None


def _form(label: str) -> str:
    """What is left without letter case, accents, spaces and punctuation."""
    if not label.isascii():
        label = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", label))
    return _SEPARATORS.sub("", label.casefold().replace("&", "and"))


def _restyled(
    labels: list[str], forms: list[str], counts: Indices, order: list[int]
) -> Iterator[Variant]:
    commonest: dict[str, int] = {}
    for index in order:
        usual = commonest.setdefault(forms[index], index)
        # Among short codes, such as the genotypes AA and Aa, only a rare one is a slip.
        is_rare = counts[index] <= 1 + _SLIP_RATE * counts[usual] and counts[usual] >= _ESTABLISHED
        is_alike = usual != index and forms[index] and counts[usual] > 1
        if is_alike and (is_rare or len(forms[index]) >= _SHORTEST):
            same_letters = labels[index].casefold() == labels[usual].casefold()
            how = "in other letter case" if same_letters else "with other spaces, marks or accents"
            yield Variant(index, usual, how, 0.95 if counts[usual] > counts[index] else 0.6)


def _abbreviated(
    labels: list[str], forms: list[str], counts: Indices, order: list[int]
) -> Iterator[Variant]:
    """Initials, unless chance would match them, and a label cut short with a full stop."""
    capitals = (i for i in order if labels[i].isupper() and forms[i].isalpha())
    short = {forms[i]: i for i in capitals if 1 < len(forms[i]) <= 6}
    cut = {labels[i][:-1].casefold(): i for i in order if _CUT_SHORT.fullmatch(labels[i])}
    longer: dict[str, list[int]] = defaultdict(list)  # USA has one more letter than United States
    lacking = set()
    for text, index in short.items():
        longer[text[:-1]] += [index] * (len(text) > 2)
    lengths, long_forms, phrases = set(map(len, cut)), defaultdict(list), 0
    for index in order if short or cut else ():
        words = re.findall(r"[^\W\d_]+", labels[index])
        initials = {"".join(word[0] for word in words).casefold()}
        initials |= {"".join(w[0] for w in words if w[0].isupper()).casefold()}
        initials |= {"".join(w[0] for w in words if len(w) > 3).casefold()}
        phrases += len(words) > 1
        shorts = [short[text] for text in initials if text in short]
        if not shorts and len(words) > 1:
            shorts = [x for text in initials for x in longer.get(text, ())]
            lacking.update(shorts)
        shorts += [cut[start] for n in lengths if (start := labels[index][:n].casefold()) in cut]
        for other in set(shorts):
            if len(forms[index]) > len(forms[other]) + 1:
                long_forms[other].append(index)
    for index, (long, *others) in long_forms.items():
        letters = len(forms[index]) - (index in lacking)
        chance = len(short) * phrases / _LETTERS**letters * labels[index].isupper()
        if not others and chance < 0.1:
            if counts[index] <= counts[long]:
                yield Variant(index, long, "abbreviated", 0.85)
            else:
                yield Variant(long, index, "written out", 0.85)


def _cut_to_a_letter(forms: list[str], counts: Indices, order: list[int]) -> Iterator[Variant]:
    """Y and N among Yes and No. Each lone letter must start one word, as chance would not."""
    letters = [index for index in order if len(forms[index]) == 1]
    words = [index for index in order if len(forms[index]) > 1]
    if not letters or (len(words) / _LETTERS) ** min(len(letters), 3) > 0.2:
        return
    starts = [[x for x in words if forms[x][0] == forms[letter]] for letter in letters]
    if all(len(own) == 1 and forms[own[0]].isalpha() for own in starts):
        for letter, [word] in zip(letters, starts, strict=True):
            if counts[letter] <= _SLIP_RATE * counts[word] + 1 < counts[word]:
                yield Variant(letter, word, "abbreviated", 0.85)


def _mistyped(labels: list[str], counts: Indices, order: list[int]) -> Iterator[Variant]:
    """Rare labels that lie a slip away from a common one.

    Real labels may lie as close, as Iran and Iraq do. How often the column's established labels
    do so is the chance that a rare one does, and gives the share of false discoveries.
    """
    order = [index for index in order if len(labels[index]) <= _LONGEST]
    common = [index for index in order if counts[index] >= _ESTABLISHED]
    common = [index for index in common if len(labels[index]) >= _SHORTEST]
    if not common:
        return
    typos, crowded = {}, set()
    for index, usual in _near_pairs(labels, order, common):
        if index in typos or not is_typo_of(labels[index], labels[usual]):
            continue
        if counts[index] <= 1 + _SLIP_RATE * counts[usual]:
            typos[index] = usual
        elif counts[index] >= _ESTABLISHED:
            crowded.add(index)
    real = [index for index in common if index not in typos]
    chance = (len(crowded - set(typos)) + 0.1) / (len(real) + 1)
    # Rare labels that are near no other are real, and show how many real ones to expect.
    false = chance * (1 + len(order) - len(real) - len(typos)) / (1 - chance)
    probability = min(0.9, 1 - false / max(1, len(typos)))
    for index, usual in typos.items() if probability >= 0.5 else ():
        yield Variant(index, usual, "mistyped", probability, is_typo=True)


def _near_pairs(
    labels: list[str], order: list[int], common: list[int]
) -> Iterator[tuple[int, int]]:
    """Each label with those of `common` that may be near it, nearest and commonest first.

    All are compared with the commonest. The others are found by what is left of both when a
    character is deleted, so that the time grows only with the number of labels.
    """
    count = _MOST_PAIRS // max(1, len(order))
    head, by_deletion = common[:count], defaultdict(list)
    for usual in common[count:]:
        for left in _deletions(labels[usual]):
            by_deletion[left].append(usual)
    distances = process.cdist(
        [labels[index] for index in order],
        [labels[index] for index in head],
        scorer=OSA.normalized_distance,
        score_cutoff=0.5,
    )
    # Members of one series are no slips for each other, and would crowd out those that are.
    series = pd.factorize(np.array([_COUNTING.sub("#", label) for label in labels], object))[0]
    distances[series[order][:, None] == series[head]] = 1
    for index, own, nearest in zip(order, distances, distances.min(1, initial=1), strict=True):
        near = own.argsort(kind="stable")[:_TRIED] if nearest <= 0.5 else []
        others = [head[at] for at in near if own[at] <= 0.5]
        for left in _deletions(labels[index]) if by_deletion else ():
            others += [x for x in by_deletion.get(left, [])[:_TRIED] if series[x] != series[index]]
        yield from ((index, usual) for usual in dict.fromkeys(others))


def _deletions(label: str) -> list[str]:
    if len(label) > _LONGEST_INDEXED:
        return []
    return [label[:at] + label[at + 1 :] for at in range(len(label) + 1)]
