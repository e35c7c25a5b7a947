nodes:
  controller: {type: second_order_rnn, size: 16, from: x}
  y: {type: dense, size: $output_size, from: controller}
