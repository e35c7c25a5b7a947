nodes:
  controller: {type: rnn, size: 16, from: [x, {delayed: queue}]}
  queue: {type: queue, width: 2, from: controller}
  y: {type: dense, size: $output_size, from: controller}
