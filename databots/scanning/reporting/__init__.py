"""A scan for people and programs: its summary, report, JSON and marked copy."""
