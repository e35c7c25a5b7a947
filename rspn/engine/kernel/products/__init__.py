"""Arranging a Program's matrix products for one register-blocked routine."""
