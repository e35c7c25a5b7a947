nodes:
  memory: {type: lstm, size: 32, from: x}
  action: {type: dense, size: $output_size, from: memory}
  prediction: {type: dense, size: 1, from: memory}
outputs: [action, prediction]
