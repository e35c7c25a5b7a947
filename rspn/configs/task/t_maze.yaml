type: t_maze
length: 10
exploration: 0.01
