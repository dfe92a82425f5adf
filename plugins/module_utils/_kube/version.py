"""Release numbers."""

from __future__ import annotations

import re
from typing import NamedTuple

_VERSION = re.compile(r"(?:v|release-)?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?(?:[-+][0-9A-Za-z.+-]*)?")


class Version(NamedTuple):
    major: int
    minor: int
    # None for a build of a release branch, whose image is tagged like release-0.17.
    patch: int | None = None

    @classmethod
    def parse(cls, text: str) -> Version | None:
        match = _VERSION.fullmatch(text)
        return cls(int(match[1]), int(match[2]), int(match[3]) if match[3] else None) if match else None

    @classmethod
    def of_image(cls, image: str) -> Version | None:
        return cls.parse(image.partition("@")[0].rpartition("/")[2].partition(":")[2])

    @property
    def series(self) -> tuple[int, int]:
        return self.major, self.minor

    def same_as(self, other: Version) -> bool:
        return self.series == other.series and (self.patch == other.patch or None in (self.patch, other.patch))

    def __str__(self) -> str:
        return f"v{self.major}.{self.minor}" + ("" if self.patch is None else f".{self.patch}")
