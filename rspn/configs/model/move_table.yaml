nodes:
  action: {type: move_table, from: board}
