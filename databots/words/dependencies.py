"""Approximate functional dependencies: one column, the key, nearly always fixes another."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from databots.words.coding import BLANK, Coded, Indices
from databots.words.spelling import is_typo_of
from rspn.tables.columns import Array, Mask, mentions

_MOST_COLUMNS, _SAMPLED_PAIRS = 200, 1000
_LEAST_SUPPORT = 12
"""Rows that agree with another row of their key, and that the commonest value would not explain."""
_MOST_DISSENT, _LEAST_LAMBDA = 0.15, 0.85
_LEAST_AGREEMENT = 0.4
"""Of the reports on a key, the share that the winning value must have on average."""
_FEW = 5
_SIGNIFICANCE = 0.01


@dataclass
class Rule:
    """`usual` has the dependent's winning code for each of the key's, or BLANK if none wins.

    `source` is a column that names who reports on each key, if there is one.
    """

    key: Coded
    dependent: Coded
    source: Coded | None
    usual: Indices

    @cached_property
    def expected(self) -> Indices:
        return np.append(self.usual, BLANK)[self.key.codes]

    @cached_property
    def agrees(self) -> Mask:
        return (self.expected != BLANK) & (self.dependent.codes == self.expected)

    @cached_property
    def dissents(self) -> Mask:
        return (self.expected != BLANK) & (self.dependent.codes != BLANK) & ~self.agrees

    @cached_property
    def lacks(self) -> Mask:
        return (self.expected != BLANK) & (self.dependent.codes == BLANK)

    @cached_property
    def votes(self) -> Indices:
        """For each row, how many rows of its key have the usual value."""
        tally = np.bincount(self.key.codes[self.agrees], minlength=len(self.usual) + 1)
        return tally[self.key.codes]

    @cached_property
    def confirms(self) -> Mask:
        """The rows that agree with some other row."""
        return self.agrees & (self.votes > 1)

    @cached_property
    def is_contested(self) -> bool:
        """Whether sources differ too often for this to be a rule that a table merely breaks."""
        share = (self.dissents | self.lacks).sum() / max(1, (self.votes > 1).sum())
        return self.source is not None and bool(share > _MOST_DISSENT)

    @cached_property
    def strength(self) -> float:
        """The chance that dissent is a fault. It falls as dissent grows, typos aside."""
        share = (self.dissents & ~self.misspelt).sum() / self.confirms.sum()
        return 0.7 if self.is_contested else max(0.4, 0.95 - 4 * float(share))

    @cached_property
    def misspelt(self) -> Mask:
        """The dissenting rows whose value is no key's usual one, and is a slip from their own."""
        codes, labels = self.dependent.codes, self.dependent.labels
        misspelt = np.zeros(len(codes), bool)
        if self.dependent.is_text:
            rows = np.flatnonzero(self.dissents & ~np.isin(codes, self.expected[self.confirms]))
            pairs = list(zip(codes[rows].tolist(), self.expected[rows].tolist(), strict=True))
            near = {(a, b): _is_slip(labels[a].lower(), labels[b].lower()) for a, b in set(pairs)}
            misspelt[rows] = [near[pair] for pair in pairs]
        return misspelt


def find_rules(columns: list[Coded]) -> list[Rule]:
    """Every rule between two columns. A contested column has only its best, and fixes none."""
    columns = [column for column in columns if len(column.counts) > 1]
    columns = [column for column in columns if column.counts.max() > 1][:_MOST_COLUMNS]
    rules = []
    for key, dependents in _candidates(columns):
        source = next((x for x in columns if _reports_on(x, key)), None) if dependents else None
        voted = (_voted(key, dependent, source) for dependent in dependents)
        rules += [rule for rule in voted if _holds(rule)]
    best: dict[str, Rule] = {}
    for rule in sorted(rules, key=lambda rule: (rule.votes > 1).sum()):
        best[rule.dependent.name] = rule
    contested = {name: rule for name, rule in best.items() if rule.is_contested}
    return [
        rule
        for rule in rules
        if contested.get(rule.dependent.name, rule) is rule and rule.key.name not in contested
    ]


def exceptions(rule: Rule, columns: list[Coded]) -> Mask:
    """The rows that depart from the rule for a reason, and so are no faults."""
    if rule.is_contested:
        return np.zeros(len(rule.expected), bool)
    excused = np.zeros(len(rule.expected), bool) if rule.source else _rare_pairings(rule)
    if rule.lacks.sum() > rule.agrees.sum():  # the column is optional
        excused |= rule.lacks
    for departs in rule.dissents, rule.lacks:
        for column in columns if departs.sum() >= _FEW else ():
            if all(column is not own for own in (rule.key, rule.dependent)):
                excused |= _explained(rule, departs, column)
    return excused


def _candidates(columns: list[Coded]) -> Iterator[tuple[Coded, list[Coded]]]:
    """Each key, with the columns in which some pairs of its rows agree more often than chance."""
    if len(columns) < 2:
        return
    codes = np.stack([column.codes for column in columns], 1)
    chance = np.array([np.square(x.counts / x.counts.sum()).sum() for x in columns])
    shuffled = np.random.default_rng(0).permutation(len(codes))
    for key in filter(_can_be_key, columns):
        order = shuffled[key.codes[shuffled].argsort(kind="stable")]
        own = key.codes[order]
        pairs = np.flatnonzero((own[1:] == own[:-1]) & (own[1:] != BLANK))
        if len(pairs) < max(_LEAST_SUPPORT, key.counts.sum() / 4):
            continue
        pairs = pairs[:: 1 + len(pairs) // _SAMPLED_PAIRS]
        first, second = codes[order[pairs]], codes[order[pairs + 1]]
        filled = (first != BLANK) & (second != BLANK)
        agreement = (filled & (first == second)).sum(0) / filled.sum(0).clip(1)
        kappa = (agreement - chance) / (1 - chance)
        yield key, [x for x, own in zip(columns, kappa, strict=True) if own > 0.15 and x is not key]


def _is_slip(label: str, usual: str) -> bool:
    """A typo, or the usual value with a word added, as "Leeds UK" is."""
    return is_typo_of(label, usual) or label.rpartition(" ")[0].rstrip(",") == usual


def _can_be_key(coded: Coded) -> bool:
    """A measurement is not, though it may recur. Nor is a yes or no, which has exceptions."""
    if (coded.counts > 1).sum() < 3:
        return False
    return coded.column.kind != "number" or not (coded.column.numbers % 1 > 0).any()


def _reports_on(source: Coded, key: Coded) -> bool:
    """Whether each of some named sources gives about one row for each of many keys."""
    if source is key or not source.is_text or mentions(source.name, "time"):
        return False
    sources, keys = ((x.counts >= 3).sum() for x in (source, key))
    filled = (source.codes != BLANK) & (key.codes != BLANK)
    if sources < 3 or keys < _FEW or filled.mean() < 0.95 or sources * keys > 5 * len(filled):
        return False
    pairs = key.codes[filled] * len(source.counts) + source.codes[filled]
    return len(np.unique(pairs)) >= 0.98 * len(pairs)


def _voted(key: Coded, dependent: Coded, source: Coded | None) -> Rule:
    """The rows of each key vote. A source's vote weighs its log odds of agreeing with the rest."""
    rule = Rule(key, dependent, source, _winners(key, dependent, np.ones(len(key.codes))))
    for _ in range(3 if source and rule.is_contested else 0):
        who = source.codes + 1  # type: ignore[union-attr]
        odds = (np.bincount(who, rule.confirms) + 1) / (np.bincount(who, rule.dissents) + 1)
        rule = Rule(key, dependent, source, _winners(key, dependent, np.log1p(odds)[who]))
    return rule


def _winners(key: Coded, dependent: Coded, weights: Array) -> Indices:
    filled = (key.codes != BLANK) & (dependent.codes != BLANK)
    size = len(dependent.counts)
    pairs, indices = np.unique_inverse(key.codes[filled] * size + dependent.codes[filled])
    tally, keys = np.bincount(indices, weights[filled]), pairs // size
    most = np.zeros(len(key.counts))
    np.maximum.at(most, keys, tally)
    wins, winners = tally == most[keys], np.full(len(most), BLANK)
    winners[keys[wins]] = pairs[wins] % size
    return np.where(np.bincount(keys[wins], minlength=len(most)) == 1, winners, BLANK)


def _holds(rule: Rule) -> bool:
    """By Goodman and Kruskal's λ: the share of wrong guesses that knowing the key spares.

    Two standard errors come off it, since a small table has many pairs of columns and few rows.
    """
    key, dependent = rule.key.codes, rule.dependent.codes
    filled = (key != BLANK) & (dependent != BLANK)
    judged = filled & (np.bincount(key[filled], minlength=len(rule.usual) + 1)[key] > 1)
    wrong, count = judged & ~rule.agrees, judged.sum()
    usual = rule.expected[rule.confirms]
    support = len(usual) - np.bincount(usual).max(initial=0)
    if support - len(np.unique(usual)) < _LEAST_SUPPORT:
        return False
    if rule.is_contested:  # keys must have values of their own, and not just tendencies
        has_own_values = 2 * len(np.unique(usual)) >= len(np.unique(key[rule.confirms])) >= _FEW
        return bool(has_own_values and support >= _LEAST_AGREEMENT * count)
    if wrong.sum() > _MOST_DISSENT * count:
        return False
    guesses = support + (wrong & ~rule.misspelt).sum()
    spared = support / guesses
    return bool(spared - 2 * np.sqrt(spared * (1 - spared) / guesses) >= _LEAST_LAMBDA)


def _rare_pairings(rule: Rule) -> Mask:
    """Dissent that is the world's and not a slip's, as a state's second town is.

    Slips scatter. So a pairing is real if it recurs more often than a Poisson count of slips
    would. A value that only one key has is real too, in a column where such values recur.
    Where many keys have real pairings, the rule is a tendency and all its dissent is real.
    """
    rows, excused = np.flatnonzero(rule.dissents & ~rule.misspelt), np.zeros(len(rule.votes), bool)
    if not len(rows):
        return excused
    values, counts = rule.dependent.codes[rows], rule.dependent.counts
    _, indices, repeats = np.unique(
        rule.key.codes[rows] * len(counts) + values, return_inverse=True, return_counts=True
    )
    repeats = repeats[indices]
    # A slip takes another row's value, or one of the column's values, with equal chance.
    likelihood = ((counts[values] - repeats) / counts.sum() + 1 / len(counts)) / 2
    rate = rule.votes[rows] * (len(rows) - repeats + 1) / rule.agrees.sum() * likelihood
    chance = torch.special.gammainc(torch.tensor(repeats - 1.0), torch.tensor(rate)).numpy()
    is_own = repeats == counts[values]
    excused[rows] = (repeats > 1) & (is_own | (chance < _SIGNIFICANCE))
    is_hierarchy = 3 * (repeats[is_own] > 1).sum() >= is_own.sum()
    if rule.dependent.is_text and (is_hierarchy or (rule.key.counts > 1).sum() < _FEW):
        excused[rows[is_own]] = True
    if len(np.unique(rule.key.codes[excused])) > _MOST_DISSENT * (rule.key.counts > 1).sum():
        excused[rows] = True
    return excused


def _explained(rule: Rule, departs: Mask, column: Coded) -> Mask:
    """The departures among rows that nearly all depart, and that share a value of `column`.

    A region may have its own prices, and a cancelled order no carrier.
    """
    codes = column.codes + 1
    departing, agreeing = np.bincount(codes, departs), np.bincount(codes, rule.confirms)
    explains = (departing >= _FEW) & (departing >= 9 * agreeing)
    explains[0] = False  # a blank beside a fault is likelier part of it, as when two cells merge
    if not explains.any() or _reports_on(column, rule.key):
        return np.zeros(len(codes), bool)
    return departs & explains[codes]
