"""Columns whose labels are people or single entities, which a shared run must not list."""

import re

import numpy as np
import pandas as pd

from rspn.tables import Table
from rspn.tables.columns.learning import counted_labels
from rspn.tables.columns.names import names_people

PEOPLE = "it names people"
ENTITIES = "each of its values has one target, which the run would give away"
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_FULL_NAME = re.compile(r"[^\W\d_][\w'’.-]*,?( [^\W\d_][\w'’.-]*){1,2}")
_NAMES = """
    aaron abdul adam ahmed aisha alan alberto alejandro alex alexander ali alice amanda amir amit
    amy ana andrea andreas andrew angela anil ann anna anne anthony antonio arjun ashley barbara ben
    benjamin betty bob brandon brenda brian carla carlos carmen carol catherine charles chloe chris
    christian christine christopher claire claudia cynthia dan daniel dave david deborah dennis
    diana diego dmitri donald donna edward elena elizabeth emily emma eric eva fatima fernando
    francesco francisco frank gary george giovanni giulia giuseppe grace greg hannah hans hassan
    helen henry hiroshi hugo ian ibrahim isabel ivan jack jacob james jan jane janet jason javier
    jean jeff jeffrey jennifer jessica jim joe john jonathan jorge jose josé joseph joshua joão juan
    julia julie justin karen kate katherine kelly kenneth kevin kimberly klaus lars laura lauren
    liam linda lisa luca lucas lucy luis manuel marco margaret maria marie mario mark marta martin
    mary maría matt matthew mei melissa michael michelle miguel mike mohamed mohammed muhammad nancy
    natalia nicholas nicole nina noah olga oliver olivia omar pablo patricia patrick paul pedro
    peter pierre priya rachel rahul raj ravi rebecca richard robert ronald rosa ruth ryan sam
    samantha samuel sandra sara sarah scott sean sergei sharon simon sofia sophia sophie stefan
    stephanie stephen steve steven susan thomas tim timothy tom wei william yuki yusuf
"""
_GIVEN_NAMES = frozenset(_NAMES.split())
_KINDS = 8
"""Up to this many values under a heading such as `customer` may be kinds, as `new` is."""
_FEWEST_ENTITIES = 20


def why_private(table: Table, name: str, amounts: list[str]) -> str | None:
    """Why a column's labels may not be kept, if so. `amounts` are the numeric targets."""
    if table[name].kind != "text" or table.profile(name).overruled:
        return None
    labels = list(counted_labels(table, name))
    sample = labels[:: 1 + len(labels) // 1000]
    are_names = np.mean([bool(_FULL_NAME.fullmatch(x)) and not x.islower() for x in sample]) > 0.8
    if np.mean(list(map(is_address, sample))) > 0.5 or _have_given_names(sample, bool(are_names)):
        return PEOPLE
    is_headed = names_people(name) or names_people(re.sub("s$", "", name, flags=re.IGNORECASE))
    if is_headed and (len(labels) > _KINDS or are_names):
        return PEOPLE
    if len(labels) < _FEWEST_ENTITIES:
        return None
    indices = table.indices(name, labels)
    for target in amounts:
        values = pd.Series(table.numbers(target))[indices >= 0].dropna()
        groups = values.groupby(indices[values.index])
        is_repeated = groups.size() > 1
        is_fixed = (groups.max() == groups.min())[is_repeated]
        if is_fixed.mean() > 0.8 and 2 * groups.first()[is_repeated].nunique() > is_repeated.sum():
            return ENTITIES
    return None


def is_address(label: str) -> bool:
    return "@" in label and bool(_ADDRESS.search(label))


def _have_given_names(labels: list[str], are_full: bool) -> bool:
    """Whether many start with a common given name, or have one after a comma or a title."""
    starts = (re.sub(r"^.*, |^(mrs?|ms|dr)\.? ", "", label.casefold()).split() for label in labels)
    given = [words[0] for words in starts if words and words[0] in _GIVEN_NAMES]
    return len(set(given)) > 1 and len(given) >= (0.25 if are_full else 0.4) * len(labels)
