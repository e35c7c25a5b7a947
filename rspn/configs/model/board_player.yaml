nodes:
  first: {type: dense, size: 128, activation: relu, from: board}
  second: {type: dense, size: 128, activation: relu, from: first}
  action: {type: dense, size: $output_size, from: second}
  prediction: {type: dense, size: 1, from: second}
outputs: [action, prediction]
