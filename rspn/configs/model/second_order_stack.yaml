nodes:
  controller: {type: second_order_rnn, size: 8, from: [x, {delayed: stack}]}
  stack: {type: stack, width: 3, from: [controller, x]}
  y: {type: dense, size: $output_size, from: controller}
