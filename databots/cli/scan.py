"""`databots scan`."""


def scan() -> None:
    raise NotImplementedError
