"""Books what Prometheus knows of each queue to its team, its departments and its pool."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..._idle.metrics import DEVICE_LABELS, METRICS, NAMESPACE_LABELS, PREFIXES, first_label
from ..._inventory.organisation import Organisation, user_queue
from ..._inventory.settings import Settings, Team
from ..._kube.names import USER_QUEUE_PREFIX
from ..._metrics.history import History, Labels
from ..._metrics.promql import (
    EVICTED,
    LOCAL_USAGE,
    PENDING,
    QUOTA,
    QUOTA_LABELS,
    USAGE,
    WAIT,
    matcher,
    queues_of,
    selector,
)
from ..._metrics.spending import names_of
from ..._model.portions import card_fraction, part_of_card

LEVELS = ("cluster", "department", "team", "queue", "user")
_CARD_LABELS = ("GPU_I_PROFILE", "gpu_compute_partition_type", "modelName", "card_model")


class Account(NamedTuple):
    level: str
    name: str
    team: str = ""
    # Empty for the sum of all pools.
    pool: str = ""


class Accounts:
    def __init__(self, settings: Settings, history: History) -> None:
        self._history, self._organisation = history, Organisation(settings)
        self.teams = {name: team for team in settings.teams for name in names_of(team)}
        self._written = {queue.name for queue in settings.cluster_queues}
        self._by_namespace = {namespace: team for team in settings.teams for namespace in team.namespaces}
        # The times for which an exporter that was seen has no data.
        self.exporter_gaps: list[tuple[int, int]] = []
        # By account, then by the name of a figure, then by bucket.
        self.figures: dict[Account, dict[str, dict[int, float]]] = defaultdict(
            lambda: defaultdict(lambda: defaultdict(float))
        )

    def total(self, account: Account, figure: str) -> float:
        return sum(self.figures[account].get(figure, {}).values())

    def read_gpu_hours(self) -> None:
        history, split = self._history, [name for name, team in self.teams.items() if team.queues or team.renamed_from]

        def gauge(metric: str, *matchers: str) -> str:
            return f"max by ({QUOTA_LABELS}) ({history.kueue(metric, history.of_devices, *matchers)})"

        for labels, hours in _in_cards(history.hours(f"{gauge(USAGE)} > 0")):
            self._book(self._of_queue(labels["cluster_queue"]), labels["flavor"], "gpu_hours", hours)
        for labels, hours in _in_cards(history.hours(f"({gauge(USAGE)} > 0) - {gauge(QUOTA)} > 0")):
            accounts = self._of_queue(labels["cluster_queue"])
            self._book(accounts[:1] if accounts[0].team in split else accounts, labels["flavor"], "borrowed", hours)
        if split:
            # What a team's queues borrow from each other, the team has not borrowed.
            over = f"{gauge(USAGE, queues_of(split))} - {gauge(QUOTA, queues_of(split))}"
            over = f'label_replace({over}, "owner", "$1", "cluster_queue", "([^.]+).*")'
            for former, team in self.teams.items():
                if former != team.name:
                    over = f'label_replace({over}, "owner", "{team.name}", "owner", "{former}")'
            for labels, hours in _in_cards(history.hours(f"sum by (owner, flavor, resource) ({over}) > 0")):
                self._book(self._of_team(self.teams[labels["owner"]]), labels["flavor"], "borrowed", hours)

    def read_users(self) -> None:
        history = self._history
        series = history.kueue(LOCAL_USAGE, history.of_devices, matcher("name", "=~", f"{USER_QUEUE_PREFIX[:-1]}[.].+"))
        gauge = f"max by (name, namespace, exported_namespace, flavor, resource) ({series} > 0)"
        for labels, hours in _in_cards(history.hours(gauge)):
            namespace = first_label(labels, *NAMESPACE_LABELS)
            team, queue = self._by_namespace.get(namespace), labels["name"]
            users = (user for user in (team.members.users if team else ()) if user_queue(user) == queue)
            account = Account(
                "user", next(users, queue.removeprefix(USER_QUEUE_PREFIX)), team.name if team else namespace
            )
            self._book([account], labels["flavor"], "gpu_hours", hours)

    def read_waits(self) -> None:
        history = self._history
        pending = f"sum by (cluster_queue) (max by (cluster_queue, status) ({history.kueue(PENDING)} > 0))"
        found = {
            "waiting_job_hours": history.hours(pending),
            "admissions": history.increases(history.kueue(f"{WAIT}_count")),
            "wait_seconds": history.increases(history.kueue(f"{WAIT}_sum")),
            "evictions": history.increases(history.kueue(EVICTED)),
        }
        for figure, series in found.items():
            for labels, values in series.items():
                if any(values.values()):
                    self._book(self._of_queue(dict(labels)["cluster_queue"]), "", figure, values)

    def read_activity(self, prefixes: list[str], threshold: float) -> None:
        """Book the hours of the devices that an exporter saw in a team's pods, as busy or idle at each reading."""
        history = self._history
        names = [
            (prefix + each.name, each.full) for prefix in dict.fromkeys((*PREFIXES, *prefixes)) for each in METRICS
        ]
        # A label for each metric keeps `or` from dropping any, so that the highest counts.
        percents = " or ".join(
            f"label_replace(({selector(name, history.labels)} >= 0 <= {full * 1.01}) * {100 / full}, "
            f'"m", "{name}", "", "")'
            for name, full in names
        )
        by, devices = ", ".join((*NAMESPACE_LABELS, *_CARD_LABELS)), f"max by ({DEVICE_LABELS}) ({percents})"
        found = {
            figure: history.hours(f"count by ({by}) ({devices} {test} {threshold})")
            for figure, test in (("busy", ">="), ("idle", "<"))
        }
        if any(found.values()):
            self.exporter_gaps = history.gaps_in(percents)
        for figure, series in found.items():
            for key, hours in series.items():
                labels = dict(key)
                if team := self._by_namespace.get(first_label(labels, *NAMESPACE_LABELS)):
                    profile, model = first_label(labels, *_CARD_LABELS[:2]), first_label(labels, *_CARD_LABELS[2:])
                    self._book(self._of_team(team), "", figure, _times(hours, part_of_card(profile, model) or 1))

    def book_won_back(self, by_team: dict[str, float]) -> None:
        for name, hours in by_team.items():
            self._book(self._of_team(self.teams.get(name) or Team(name)), "", "won_back", {0: hours})

    def _of_queue(self, queue: str) -> list[Account]:
        """Return a ClusterQueue's own account and those above it. One that no team has stands for itself."""
        team = None if queue in self._written else self.teams.get(queue.partition(".")[0])
        above = self._of_team(team or Team(queue))
        return [Account("queue", queue, above[0].name), *above]

    def _of_team(self, team: Team) -> list[Account]:
        departments = (Account("department", name) for name in self._organisation.lineage(team.department))
        return [Account("team", team.name, team.name), *departments, Account("cluster", "")]

    def _book(self, accounts: list[Account], pool: str, figure: str, values: dict[int, float]) -> None:
        for account in {each._replace(pool=name) for each in accounts for name in (pool, "")}:
            booked = self.figures[account][figure]
            for bucket, value in values.items():
                booked[bucket] += value


def _in_cards(series: dict[Labels, dict[int, float]]) -> Iterator[tuple[dict[str, str], dict[int, float]]]:
    for key, hours in series.items():
        yield dict(key), _times(hours, float(card_fraction(dict(key)["resource"])))


def _times(values: dict[int, float], factor: float) -> dict[int, float]:
    return {bucket: value * factor for bucket, value in values.items()}
