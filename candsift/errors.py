"""The errors that a user can act on. The command line prints them without a traceback."""


class CandsiftError(Exception):
    """A failure whose message names the input, the cause and, where there is one, the way out."""


class UnreadableError(CandsiftError):
    """A candidate file that cannot be used. A reader gives the cause; its caller adds the path."""

    def __init__(self, cause: str, path: str = "") -> None:
        super().__init__(cause, path)
        self.cause = cause
        self.path = path

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}" if self.path else self.cause


class WouldReplaceError(CandsiftError):
    """Writing an output would replace a file that must not be lost."""
