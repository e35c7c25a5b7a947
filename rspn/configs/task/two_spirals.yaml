type: two_spirals
turn: 0      # degrees
density: 1   # 1 gives 194 points
