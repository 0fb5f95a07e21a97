"""Why a method check cannot be judged. None of these is evidence against the app."""

from typing import Self


class MistakeError(ValueError):
    """The check does not fit the app's schema."""

    def within(self, place: str) -> Self:
        """The same mistake, saying where in the check it is."""
        return type(self)(f"{place}: {self}")


class TooLargeError(MistakeError):
    """A reply or a schema is past a limit."""


class NoFieldError(MistakeError):
    """The check names a field that its message lacks."""


class MissingTypeError(MistakeError):
    """The check names a field whose type the schema lacks."""


class ContradictionError(MistakeError):
    """Expectations that each make sense could never match, or never object."""


class AmbiguityError(MistakeError):
    """An expectation could be read in two opposite ways."""


class NoServiceError(MistakeError):
    """Reflection works, and does not know the service."""
