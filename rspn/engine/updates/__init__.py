"""Many training updates in one call: a list of kernel calls, and a driver that plays it."""
