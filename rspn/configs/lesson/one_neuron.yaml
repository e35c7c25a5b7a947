inputs: {x: 2}
nodes:
  fires: {type: threshold, threshold: 1, from: x}
labels:
  x: [warm, smelly]
weights:
  fires.weight: [[-0.5, 0.2]]
