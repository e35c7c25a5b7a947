"""`databots find`."""


def find() -> None:
    raise NotImplementedError
