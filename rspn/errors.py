"""The errors that a user can mend. The command line prints them as one line and exits with 2."""


class InputError(ValueError):
    """Bad input. The message names the cause and the place."""


class WiringError(InputError):
    """A graph whose nodes do not fit together."""


class NoGradient(InputError):
    """A loss from which no gradient leads to a weight. The trainer turns to evolution."""


class NotFusable(InputError):
    """A step that cannot be turned into a Program, so it can be neither fused nor exported."""


class MixesSamples(NotFusable):
    """A step whose answer for one sample depends on the others in its batch."""


class BrokenCheck(NotFusable):
    """A call whose numbers break what its kernel assumes. The kernel still serves other calls."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind
