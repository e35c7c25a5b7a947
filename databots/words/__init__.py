"""A table's words: their spelling, their look, and the rules by which one column fixes another."""

from databots.words.checking import Checked, Slip, check_words

__all__ = ["Checked", "Slip", "check_words"]
