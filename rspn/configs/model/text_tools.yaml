nodes:
  # What the net can sense. No one of these says which tools to use.
  marked: {type: match, pattern: '^\W', from: text}
  capital: {type: match, pattern: '[A-Z]', from: text}
  digit: {type: match, pattern: '\d', from: text}
  letters: {type: match, pattern: '^[a-z]+$', from: text}
  hidden: {type: dense, size: 16, activation: tanh, from: [marked, capital, digit, letters]}
  prediction: {type: dense, size: 1, from: hidden}
  # First choose how to cut the text,
  head: {type: prefix, length: 4, from: text}
  tail: {type: suffix, length: 3, from: text}
  word: {type: match, pattern: '\w+$', group: 0, from: text}
  cut_noise: {type: noise, size: 4}
  cut:
    type: choice
    count: 4
    from: {x: hidden, noise: cut_noise, branch0: text, branch1: head, branch2: tail, branch3: word}
  # and then whether to stem what is left.
  stemmed: {type: stem, from: cut.value}
  answer_noise: {type: noise, size: 2}
  answer:
    type: choice
    count: 2
    from: {x: hidden, noise: answer_noise, branch0: cut.value, branch1: stemmed}
outputs: [answer.value, prediction, cut.log_chance, answer.log_chance]
