# For `rspn fit`: small enough to read as a workbook.
neurons: 60
weights: 2000
members: 2
