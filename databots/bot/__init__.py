"""A DataBot's nervous system: where it looks, and what it does there."""
