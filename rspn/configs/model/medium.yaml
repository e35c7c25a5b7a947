# For `rspn fit`: the most that a table's model may have.
neurons: 600
weights: 30000
members: 8
