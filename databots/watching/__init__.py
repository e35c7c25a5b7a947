"""Alerts from a stream of rows."""
