nodes:
  controller:
    type: rnn
    size: 8
    from: [x, {delayed: stack0}, {delayed: stack1}, {delayed: stack2},
           {delayed: stack3}, {delayed: stack4}, {delayed: stack5}]
  stack0: {type: stack, width: 1, from: [controller, x]}
  stack1: {type: stack, width: 1, from: [controller, x]}
  stack2: {type: stack, width: 1, from: [controller, x]}
  stack3: {type: stack, width: 1, from: [controller, x]}
  stack4: {type: stack, width: 1, from: [controller, x]}
  stack5: {type: stack, width: 1, from: [controller, x]}
  y: {type: dense, size: $output_size, from: controller}
