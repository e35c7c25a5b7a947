nodes:
  controller: {type: rnn, size: 16, from: [x, {delayed: stack}]}
  stack: {type: stack, width: 4, from: controller}
  y: {type: dense, size: $output_size, from: controller}
