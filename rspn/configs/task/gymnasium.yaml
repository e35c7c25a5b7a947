type: gymnasium
name: CartPole-v1
episodes: 2        # that each member plays in a generation
judged: 20         # episodes in a validation, and in the test
max_steps: null    # of an episode; null takes the environment's own limit, or 1,000
options: {}        # keywords for gymnasium.make
