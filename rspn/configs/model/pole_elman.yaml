nodes:
  cart: {type: double_pole, from: {push: {delayed: push}, moving: moving}}
  memory: {type: rnn, size: 3, bias: false, from: cart.seen}
  push: {type: dense, size: 1, activation: tanh, bias: false, from: memory}
outputs: [cart.upright, cart.wobble]
