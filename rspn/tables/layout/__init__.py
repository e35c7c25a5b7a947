"""Where a table lies among cells: its header, body, totals and notes."""
