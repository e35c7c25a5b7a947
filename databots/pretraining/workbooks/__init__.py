"""Generated workbooks with formulas, and the faults that were planted in them."""
