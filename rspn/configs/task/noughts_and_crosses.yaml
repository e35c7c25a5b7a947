type: noughts_and_crosses
exploration: 0.1
