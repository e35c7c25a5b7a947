nodes:
  controller: {type: rnn, size: 24, from: [x, {delayed: queue0}, {delayed: queue1}]}
  queue0: {type: queue, width: 2, from: controller}
  queue1: {type: queue, width: 2, from: controller}
  y: {type: dense, size: $output_size, from: controller}
