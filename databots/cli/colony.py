"""`databots colony`."""


def colony() -> None:
    raise NotImplementedError
