type: language
name: reverse
train_length: 40    # the longest question in training and validation
test_length: 500
cases: 8            # of each length, in validation and in the test
curriculum: null    # [step, length] pairs: how the longest question in training grows
