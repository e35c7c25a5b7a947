inputs: {x: 6}
nodes:
  fruit: {type: dense, size: 2, bias: false, from: x}
labels:
  x: [yellow, green, long, round, white flesh, thick peel]
  fruit: [banana, apple]
weights:
  fruit.linear.weight:
    - [1, 0, 1, 0, 1, 1]
    - [0, 1, 0, 1, 1, 0]
