# The queues are run by a node that cannot count, so that it cannot learn short cases by heart.
nodes:
  seen: {type: running_max, size: 8, from: x}
  queue0: {type: queue, width: 1, push_bias: 2, pop_bias: -4, from: [x, seen]}
  queue1: {type: queue, width: 1, push_bias: 2, pop_bias: -4, from: [x, seen]}
  queue2: {type: queue, width: 1, push_bias: 2, pop_bias: -4, from: [x, seen]}
  reader: {type: rnn, size: 24, from: [x, {delayed: queue0}, {delayed: queue1}, {delayed: queue2}]}
  y: {type: dense, size: $output_size, from: reader}
