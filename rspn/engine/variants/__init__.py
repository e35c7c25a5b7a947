"""Circuits that stand for another in a kernel: without some of its calls, or with longer axes."""
