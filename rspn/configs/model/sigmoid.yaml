nodes:
  hidden: {type: dense, size: 4, activation: sigmoid, from: x}
  y: {type: dense, size: $output_size, activation: sigmoid, from: hidden}
