"""What the user is told: errors that stop a run, warnings that do not, and risks that need consent."""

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
    # The warnings about work that was left undone. Nobody reads a scheduled run's warnings, so these fail it.
    undone: list[str] = field(default_factory=list)

    def error(self, path: str, message: str) -> None:
        self.errors.append(Problem(path, message))
        if len(self.errors) >= _MAX_ERRORS:
            self.raise_errors()

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    def warn_of_undone(self, text: str) -> None:
        self.warn(text)
        self.undone.append(text)

    def has_error_at(self, *paths: str) -> bool:
        return any(error.is_at(path) for error in self.errors for path in paths)

    def raise_errors(self) -> None:
        if self.errors:
            raise Failure(self.refusal())

    def refusal(self) -> str:
        """Return one message that holds all the errors."""
        errors = list(dict.fromkeys(self.errors))
        stopped = ", and stopped looking" if len(self.errors) >= _MAX_ERRORS else ""
        lines = [f"Nothing was changed. Found {count(len(errors), 'problem')}{stopped}:"]
        lines += [f"- {error}" for error in errors[:MAX_ERRORS_SHOWN]]
        if len(errors) > MAX_ERRORS_SHOWN:
            lines.append(f"- and {len(errors) - MAX_ERRORS_SHOWN} more")
        return "\n".join(lines)


@dataclass(frozen=True)
class Risk:
    """Something that a run does only with the administrator's consent. Plans are made as if they had it."""

    # The word in gpufleet_allow.
    consent: str
    # The variable or the object concerned.
    path: str
    # The error without consent. It names the jobs or nodes that would be harmed.
    message: str
    # The warning with consent, if there is one.
    warning: str = ""
