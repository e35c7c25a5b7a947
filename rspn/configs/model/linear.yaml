nodes:
  y: {type: dense, size: $output_size, from: x}
