# For `rspn fit`: more accurate on large tables, and slow as a workbook.
neurons: 3000
weights: 400000
members: 12
