"""What a bot can look at: the cells of a workbook, and the tables of a database."""
