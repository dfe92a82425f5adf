"""Counts the decisions in which the model and Kueue agree."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random

from .comparison import Event

_TIMINGS = 300


def is_race(event: Event) -> bool:
    """Tell whether the model, with some other timing, leaves every job of the event exactly as Kueue did."""
    outcomes = (event.decisions(Random(seed)).values() for seed in range(_TIMINGS))
    return any(all(real == modelled for real, modelled in each) for each in outcomes)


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
            decisions = event.decisions()
            different = {ref: pair for ref, pair in decisions.items() if pair[0] != pair[1]}
            cause = "race" if different and is_race(event) else "different"
            score.decisions.update({"equal": len(decisions) - len(different), cause: len(different)})
            score.differences += [
                f"Event {number}, {event.kind}, {ref}: Kueue {real}, model {modelled}"
                for ref, (real, modelled) in different.items()
                if cause != "race"
            ]
            score.evictions.update(event.evictions().values() if event.is_edit else ())
        return score

    @property
    def agreement(self) -> float:
        """The part of the decisions that are equal, races and ties apart."""
        return self.decisions["equal"] / (self.decisions["equal"] + self.decisions["different"])

    def __str__(self) -> str:
        totals = (
            f"{self.events:,} events. Decisions: {dict(self.decisions)}. Evictions by edits: {dict(self.evictions)}"
        )
        return "\n".join([*self.differences, totals])
