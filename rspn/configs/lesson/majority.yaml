inputs: {x: 3}
nodes:
  hidden: {type: dense, size: 4, activation: sigmoid, from: x}
  majority: {type: dense, size: 2, activation: sigmoid, from: hidden}
labels:
  x: [a, b, c]
  majority: ["off", "on"]
weights:
  hidden.linear.weight:
    - [8, 0, 0]    # a and b, with the link from b cut
    - [8, 0, 8]    # a and c
    - [0, 8, 8]    # b and c
    - [8, 8, 8]    # all three
  hidden.linear.bias: [-12, -12, -12, -20]
  majority.linear.weight:
    - [-8, -8, -8, -8]
    - [8, 8, 8, 8]
  majority.linear.bias: [4, -4]
