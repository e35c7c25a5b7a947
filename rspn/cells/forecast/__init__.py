"""A forecaster's workbook. Each sheet reads those before it.

Predict     the list that a user types in, in any order
Entries     each of those rows as a series and a tick, which counts steps of the clock
Series      where each series starts and ends, and its saved state
Steps       the network's state, a step a row, series after series
Ahead       the rest of the network, once for each series
Forecasts   what `rspn predict` gives
"""
