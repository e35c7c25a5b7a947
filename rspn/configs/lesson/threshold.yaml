inputs: {x: 2}
nodes:
  first_try: {type: threshold, threshold: 1, from: x}
  second_try: {type: threshold, threshold: 1, from: x}
outputs: [first_try, second_try]
labels:
  x: [warm, smelly]
weights:
  first_try.weight: [[-0.5, 0.2]]
  second_try.weight: [[0.5, 0.6]]
