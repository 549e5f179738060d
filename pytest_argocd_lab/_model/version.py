from __future__ import annotations

from functools import total_ordering

import packaging.version

from .errors import LabError


@total_ordering
class Version:
    """A release number. It compares with others, with "3.2" and with (3, 2); both mean 3.2.0."""

    def __init__(self, text: str) -> None:
        try:
            self._number = packaging.version.Version(text.partition("+")[0])
        except packaging.version.InvalidVersion:
            raise LabError(f"{text!r} is not a version. Write it like 3.4.3.") from None
        self.major, self.minor, self.patch = (*self._number.release, 0, 0)[:3]

    @property
    def line(self) -> str:
        """The minor line, such as "3.4"."""
        return f"{self.major}.{self.minor}"

    def __str__(self) -> str:
        suffix = "-{}{}".format(*self._number.pre) if self._number.pre else ""
        return f"{self.major}.{self.minor}.{self.patch}{suffix}"

    def __repr__(self) -> str:
        return f"Version('{self}')"

    def __hash__(self) -> int:
        return hash(self._number)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Version | str | tuple):
            return NotImplemented
        return self._number == _coerce(other)._number

    def __lt__(self, other: Version | str | tuple[int, ...]) -> bool:
        if not isinstance(other, Version | str | tuple):
            return NotImplemented
        return self._number < _coerce(other)._number


def _coerce(value: Version | str | tuple[int, ...]) -> Version:
    return Version(".".join(map(str, value)) if isinstance(value, tuple) else str(value))
