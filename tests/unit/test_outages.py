"""Which GPUs of a sick node count toward quota."""

import pytest

from tests.support.contention import POOLS, h100_nodes
from tests.support.planning import Planned
from tools.driver.jobs import GPU

BROKE = "2027-01-10T09:00:00Z"


def not_ready(node):
    node["status"]["conditions"] = [{"type": "Ready", "status": "Unknown", "lastTransitionTime": BROKE}]


def rebooted(node):
    node["status"]["conditions"] = [{"type": "Ready", "status": "True", "lastTransitionTime": BROKE}]
    node["status"]["allocatable"][GPU] = "0"


def failed_card(node):
    node["status"]["allocatable"][GPU] = "7"


def seen_without_devices(node):
    rebooted(node)
    node["status"]["conditions"][0]["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    node["metadata"]["annotations"] = {"gpufleet/devices-down": "true"}
    fields = {"f:metadata": {"f:annotations": {"f:gpufleet/devices-down": {}}}}
    node["metadata"]["managedFields"] = [{"time": BROKE, "fieldsV1": fields}]


@pytest.mark.parametrize(
    ("sickness", "soon", "after_an_hour"),
    [(not_ready, 32, 24), (rebooted, 32, 32), (failed_card, 31, 31), (seen_without_devices, 32, 24)],
)
def test_fixed_quotas_follow_what_stays_broken(sickness, soon, after_an_hour):
    nodes = h100_nodes(4)
    sickness(nodes[0])

    def promised(now, **more):
        teams = [{"name": "a", "quota": {"h100": 24}}, {"name": "b", "quota": {"h100": 8}}]
        planned = Planned({"gpufleet_pools": POOLS, "gpufleet_teams": teams, "gpufleet_now": now, **more}, nodes)
        assert planned.errors == ""
        return sum(int(planned.quotas(team, "h100")[GPU]) for team in "ab")

    assert (promised("2027-01-10T09:59Z"), promised("2027-01-10T10:00Z")) == (soon, after_an_hour)
    assert promised("2027-01-10T10:00Z", gpufleet_capacity="installed") == 32
