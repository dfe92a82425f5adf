"""Kinds, durations, problems and the quota tree."""

from random import Random
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.durations import Duration, GoDuration
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.playbook_variables import (
    IDLE_DURATION,
    TOKEN_LIFETIME,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problem, Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Objects, Ref, new_object
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.quota_tree import Grant, QuotaNode, QuotaTree
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.ledger import Ledger

from tools.driver.jobs import GPU

KEY = ("h100", GPU)


def test_a_kind_of_another_group_does_not_collide():
    kueues = new_object("Topology", "racks")
    kais = {**kueues, "apiVersion": "kai.scheduler/v1alpha1"}
    objects = Objects([kueues, kais])
    assert objects.of("Topology") == [kueues]
    assert (str(Ref.of(kais)), objects.get(Ref.of(kais))) == ("Topology.kai.scheduler racks", kais)


def test_an_unknown_kind_raises():
    with pytest.raises(KeyError, match="ClusterQeue"):
        new_object("ClusterQeue", "a")


def read(field, value):
    problems = Problems()
    return field.read(value, "path", problems) or problems.errors[0].message


@pytest.mark.parametrize(
    ("typed", "seconds", "for_go"),
    [
        ("90m", 5400, "90m"),
        ("1h30m", 5400, "1h30m"),
        ("30m1h", 5400, "30m1h"),
        ("1.5 H", 5400, "1h30m"),
        ("1h 30m", 5400, "1h30m"),
        ("30d", 2_592_000, "720h"),
        ("1w", 604_800, "168h"),
    ],
)
def test_every_duration_has_one_grammar(typed, seconds, for_go):
    assert [read(field, typed) for field in (TOKEN_LIFETIME, IDLE_DURATION, GoDuration())] == [seconds, seconds, for_go]


@pytest.mark.parametrize(
    ("field", "typed", "result"),
    [
        (Duration(), 60, "60 is not a duration such as 30m, 1h30m or 7d."),
        (Duration(), "999999999w", "must be from 0s to 106751d, not '999999999w'."),
        (TOKEN_LIFETIME, "5m", "must be from 10m to 49710d, not '5m'."),
        (GoDuration(), "never", "'never' is not a duration such as 30m, 1h30m or 7d."),
        (GoDuration(may_be_never=True), "never", "Never"),
        (GoDuration(), "0d", "0s"),
        (GoDuration(), "6M", "'6M' could be minutes or months. Write m for minutes, or d for days."),
        (GoDuration(), "0.5s", "'0.5s' is not a whole number of seconds."),
        (GoDuration(units="hm"), "30m1h", "1h30m"),
        (GoDuration(units="hm"), "90s", "'90s' is not a whole number of minutes."),
    ],
)
def test_the_edges_of_durations(field, typed, result):
    assert read(field, typed) == result


def test_a_problem_is_at_its_path_and_at_those_above():
    problem = Problem("gpufleet_pools[10].name", "gpufleet_teams: is odd.")
    paths = ("gpufleet_pools", "gpufleet_pools[10]", "gpufleet_pools[1]", "gpufleet_pool", "gpufleet_teams")
    assert list(map(problem.is_at, paths)) == [True, True, False, False, False]


def random_tree(random):
    def node(name, parent):
        quota = random.randint(0, 8)
        limits = [{GPU: random.randint(0, quota)} if parent and random.random() < 0.4 else {} for _ in range(2)]
        return QuotaNode(name, parent, {"h100": Grant({GPU: quota}, *limits)})

    cohorts = [node(f"c{n}", f"c{random.randrange(n)}" if n else None) for n in range(random.randint(1, 5))]
    return cohorts, [node(f"q{n}", random.choice(cohorts).name) for n in range(random.randint(1, 6))]


@pytest.mark.parametrize("seed", range(40))
def test_queues_that_take_all_they_can_never_hold_more_than_there_is(seed):
    random = Random(seed)
    cohorts, queues = random_tree(random)
    tree, held = QuotaTree(cohorts, queues), []
    shuffled = QuotaTree(random.sample(cohorts, len(cohorts)), reversed(queues))
    for queue in queues:
        most = tree.maxima(queue.name)[KEY]
        assert shuffled.maxima(queue.name)[KEY] == most >= queue.nominal[KEY]
        free = Ledger(tree, held).free(queue.name)[KEY]
        assert free == most if not held else free <= most
        held.append(SimpleNamespace(cluster_queue=queue.name, held={KEY: free}))
    assert sum(each.held[KEY] for each in held) <= sum(node.nominal[KEY] for node in (*cohorts, *queues))
    assert {Ledger(tree, held).free(queue.name)[KEY] for queue in queues} == {0}
