nodes:
  memory: {type: rnn, size: 4, from: x}
  y: {type: dense, size: $output_size, from: memory}
