"""How good a fitted model is and what drives it, in words and in pictures."""
