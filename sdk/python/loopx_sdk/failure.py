"""A pack's own refusal."""

from typing import Self


class Failure(Exception):
    """Raise it to fail the call; nothing that it would have proposed happens.

    The caller sees `code` as `pack_error_code`. Any other exception is a fault in the
    pack, which the host reports with its stack.
    """

    def __init__(self, code: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint

    @classmethod
    def invalid(cls, message: str, hint: str) -> Self:
        """The caller's input makes no sense: the code is `invalid_argument`."""
        return cls("invalid_argument", message, hint)
