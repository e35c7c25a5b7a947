"""`databots invent`."""


def invent() -> None:
    raise NotImplementedError
