"""Adds metrics up over a period, in queries whose size does not grow with its length."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

from .._kube.objects import Obj
from .prometheus import Prometheus
from .promql import QUOTA, matcher, of_leader
from .stretches import Bucket, Stretch, stretches

HOUR, DAY = 3600, 86_400
# For periods up to each length: the seconds between two readings of a gauge, and the seconds in a bucket.
_SCALES = ((2 * HOUR, 1, 60), (3 * DAY, 15, HOUR), (100 * DAY, 60, DAY))
_LONGEST_SCALE = (300, DAY)
# Prometheus holds this many samples of each series for one query. By default it allows 50 million in all.
READINGS_PER_QUERY = 1440
_QUERIES_AT_ONCE = 3

Labels = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Period:
    """In Unix time. A reading stands for the `step` seconds before it, and a bucket is known by its index."""

    start: int
    end: int
    step: int
    bucket: int

    @classmethod
    def between(cls, start: float, end: float, whole: float = 0) -> Period:
        """`whole` is the length that decides the scale, for a period that is not over yet."""
        step, bucket = next((scale for most, *scale in _SCALES if (whole or end - start) <= most), _LONGEST_SCALE)
        # Prometheus reads a subquery only at multiples of its step.
        return cls(int(start // step * step), int(max(start, end) // step * step), step, bucket)

    @property
    def seconds(self) -> int:
        return self.end - self.start

    @cached_property
    def buckets(self) -> list[Bucket]:
        return [(start, min(start + self.bucket, self.end)) for start in range(self.start, self.end, self.bucket)]

    def stretches(self, since: int = 0) -> Iterator[Stretch]:
        buckets = [(max(start, since), end) for start, end in self.buckets if end > since]
        return stretches(buckets, self.bucket, max(1, READINGS_PER_QUERY * self.step // self.bucket))


class History:
    def __init__(self, prometheus: Prometheus, period: Period, accelerators: str) -> None:
        """`accelerators` is a regular expression for the resources that count."""
        self.period, self._prometheus, self.labels = period, prometheus, prometheus.labels
        self.of_devices = matcher("resource", "=~", accelerators)

    def kueue(self, metric: str, *matchers: str) -> str:
        return of_leader(metric, self.labels, *matchers)

    def hours(self, gauge: str) -> dict[Labels, dict[int, float]]:
        """Integrate a gauge over each bucket. Where it has no value, nothing is added."""
        step = self.period.step
        sums = self._by_bucket("sum_over_time", f"({gauge})", f":{step}s")
        return {labels: {index: n * step / HOUR for index, n in values.items()} for labels, values in sums.items()}

    def increases(self, counter: str) -> dict[Labels, dict[int, float]]:
        """Return what a counter has gained in each bucket.

        Prometheus' own `increase` misses the first events of a series, and Kueue makes one only at its first event.
        """
        before = self._prometheus.instant(f"last_over_time({counter}[1d])", self._counted_from)
        known = {_labels(item): float(item["value"][1]) for item in before}
        by_bucket = partial(self._by_bucket, series=counter, since=self._counted_from)
        peaks, resets = by_bucket("max_over_time"), by_bucket("resets")
        # After a restart, a counter may pass its earlier peak within the same bucket.
        across = by_bucket("increase") if any(any(each.values()) for each in resets.values()) else {}
        gains = defaultdict[Labels, dict[int, float]](dict)
        for labels, values in by_bucket("last_over_time").items():
            previous = known.get(labels, 0)
            for index, last in sorted(values.items()):
                peak = peaks.get(labels, {}).get(index, last)
                has_restarted = last < max(peak, previous)
                gains[labels][index] = max(0, peak - previous) + (last if has_restarted else 0)
                if resets.get(labels, {}).get(index):
                    gains[labels][index] = max(gains[labels][index], round(across.get(labels, {}).get(index, 0)))
                previous = last
        return gains

    @cached_property
    def _counted_from(self) -> int:
        """Return the first time that has data. What counters hold by then may be from long before the period."""
        start, quotas = self.period.start, self.kueue(QUOTA, self.of_devices)
        if self._prometheus.instant(f"count({quotas})", start):
            return start
        return next((until for since, until in self.gaps if since == start), start) + self.period.step

    @cached_property
    def gaps(self) -> list[tuple[int, int]]:
        """Return the times for which Prometheus has no quotas of Kueue, and so no use either."""
        return self.gaps_in(self.kueue(QUOTA, self.of_devices))

    def gaps_in(self, series: str) -> list[tuple[int, int]]:
        period, query = self.period, f"count({series})"
        step, span = period.step, READINGS_PER_QUERY * period.step

        def readings(start: int) -> list[int]:
            found = self._prometheus.range(query, start + step, min(start + span, period.end), step)
            return [round(time) for item in found for time, _ in item["values"]]

        with ThreadPoolExecutor(_QUERIES_AT_ONCE) as threads:
            times = [time for each in threads.map(readings, range(period.start, period.end, span)) for time in each]
        pairs = zip([period.start, *times], [*times, period.end + step], strict=True)
        return [(earlier, later - step) for earlier, later in pairs if later - earlier > step]

    def measured(self, start: int, end: int) -> int:
        """Return the seconds between two times that have data."""
        return end - start - sum(max(0, min(end, until) - max(start, since)) for since, until in self.gaps)

    def _by_bucket(self, function: str, series: str, step: str = "", since: int = 0) -> dict[Labels, dict[int, float]]:
        def read(stretch: Stretch) -> list[Obj]:
            # A millisecond less, as Prometheus 2 includes both ends of a range.
            query = f"{function}({series}[{stretch.seconds * 1000 - 1}ms{step}])"
            return self._prometheus.range(query, *stretch)

        period, found = self.period, defaultdict[Labels, dict[int, float]](dict)
        with ThreadPoolExecutor(_QUERIES_AT_ONCE) as threads:
            for items in threads.map(read, period.stretches(since)):
                for item in items:
                    found[_labels(item)] |= {
                        (round(end) - period.start - 1) // period.bucket: float(value) for end, value in item["values"]
                    }
        return found


def _labels(item: Obj) -> Labels:
    return frozenset(pair for pair in item["metric"].items() if pair[0] != "__name__")
