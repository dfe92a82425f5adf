"""What the user is told: errors that stop a run, and warnings that do not."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._kube.failure import Failure
from .wording import count

MAX_ERRORS_SHOWN = 50
# More would only cost memory.
_MAX_ERRORS = 10_000


@dataclass(frozen=True)
class Problem:
    # A variable's path such as gpufleet_teams[0].quota, or else the object at fault.
    path: str
    message: str
    # The word in gpufleet_allow that would let the run go on.
    consent: str = ""

    def is_at(self, path: str) -> bool:
        """Tell whether the problem is at this path or below it."""
        return self.path == path or self.path.startswith((f"{path}.", f"{path}["))

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


@dataclass
class Problems:
    """Collects every error, so that one message can hold them all."""

    errors: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def error(self, path: str, message: str, consent: str = "") -> None:
        self.errors.append(Problem(path, message, consent))
        if len(self.errors) >= _MAX_ERRORS:
            self.raise_errors()

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    def has_error_at(self, *paths: str) -> bool:
        return any(error.is_at(path) for error in self.errors for path in paths)

    def raise_errors(self) -> None:
        errors = list(dict.fromkeys(self.errors))
        if not errors:
            return
        stopped = ", and stopped looking" if len(self.errors) >= _MAX_ERRORS else ""
        lines = [f"Nothing was changed. Found {count(len(errors), 'problem')}{stopped}:"]
        lines += [f"- {error}" for error in errors[:MAX_ERRORS_SHOWN]]
        if len(errors) > MAX_ERRORS_SHOWN:
            lines.append(f"- and {len(errors) - MAX_ERRORS_SHOWN} more")
        raise Failure("\n".join(lines))
