type: noughts_tally
