type: tidy_text
exploration: 0.05
