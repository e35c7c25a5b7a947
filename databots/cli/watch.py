"""`databots watch`."""


def watch() -> None:
    raise NotImplementedError
