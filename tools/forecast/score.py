"""Counts the decisions in which the model and Kueue agree."""

from collections import Counter
from dataclasses import dataclass, field

from .comparison import Event


@dataclass
class Score:
    events: int = 0
    decisions: Counter[str] = field(default_factory=Counter)
    # The running jobs that edits have cost, by what the plan said of them.
    evictions: Counter[str] = field(default_factory=Counter)
    differences: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, events: list[Event]) -> "Score":
        score = cls(len(events))
        for number, event in enumerate(events):
            for ref, (real, modelled) in event.decisions().items():
                score.decisions["equal" if real == modelled else "different"] += 1
                if real != modelled:
                    score.differences.append(f"Event {number}, {event.kind}, {ref}: Kueue {real}, model {modelled}")
            score.evictions.update(event.evictions().values() if event.is_edit else ())
        return score

    @property
    def agreement(self) -> float:
        return self.decisions["equal"] / self.decisions.total()

    def __str__(self) -> str:
        totals = (
            f"{self.events:,} events. Decisions: {dict(self.decisions)}. Evictions by edits: {dict(self.evictions)}"
        )
        return "\n".join([*self.differences, totals])
