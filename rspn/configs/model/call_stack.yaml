nodes:
  noise: {type: noise, size: 3, distribution: normal}
  stack:
    type: call_stack
    depth: 16
    width: 6
    from: {x: {delayed: controller}, control: x, noise: noise}
  controller: {type: second_order_rnn, size: 24, from: [x, stack]}
  y: {type: dense, size: $output_size, from: controller}
