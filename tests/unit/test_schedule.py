"""gpufleet_schedule and max_idle, where no server is needed."""

import base64
import re
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import Writes
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.lock import Ticket, run_locked
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.idle_stops import (
    hours_won_back,
    recorded_stops,
    updated,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.releases import COLLECTION
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.schedule_record import (
    schedule_record,
    schedule_trouble,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.scheduled import scheduled_run
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import read_settings
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.schedule.stored import StoredSettings

from tests.support.memory_cluster import MemoryCluster, crd
from tools.generate.collection import GALAXY
from tools.sandbox import fleet

IMAGE = {"image": "registry.example.com/gpufleet:0.4.0"}
PROMETHEUS = {"gpufleet_prometheus_url": "http://127.0.0.1:1"}
WINDOW = {
    "name": "repair",
    "maintenance": ["nvidia-h100-80gb-hbm3"],
    "from": "2027-01-10T09:00Z",
    "until": "2027-01-11T09:00Z",
}


def errors(**variables):
    read_settings({f"gpufleet_{name}": value for name, value in variables.items()}, problems := Problems())
    return "\n".join(map(str, problems.errors))


def test_the_code_knows_its_release():
    assert str(COLLECTION) == f"v{GALAXY['version']}"


@pytest.mark.parametrize(
    ("every", "cron"), [(None, "*/10 * * * *"), ("1h", "0 */1 * * *"), ("360m", "0 */6 * * *"), ("1d", "0 0 * * *")]
)
def test_an_interval_becomes_a_line_of_cron(every, cron):
    assert read_settings({"gpufleet_schedule": {**IMAGE, "every": every}}, Problems()).cron_job.cron == cron


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"schedule": {**IMAGE, "every": "45m"}}, "gpufleet_schedule.every: '45m' does not divide an hour or a day"),
        ({"schedule": {"every": "10m"}}, "gpufleet_schedule.image: is required"),
        ({"schedule": {"image": "https://example.com/x"}}, "is not the name of an image"),
        ({"schedule": "10m"}, "must be `external`, or a mapping"),
        ({"teams": [{"name": "a", "max_idle": "2h"}]}, "gpufleet_prometheus_url: is required"),
        ({"teams": [{"name": "a", "max_idle": "2h", "preemptible": False}]}, "max_idle: cannot go with"),
    ],
)
def test_a_bad_setting_is_named(variables, message):
    assert message in errors(**variables)


@pytest.mark.parametrize(
    ("variables", "rule"),
    [
        ({"gpufleet_reservations": [WINDOW], "gpufleet_now": "2027-01-01T00:00Z"}, "the reservation repair"),
        ({"gpufleet_reservations": [WINDOW], "gpufleet_now": "2027-02-01T00:00Z"}, None),
        ({"gpufleet_teams": [{"name": "a", "max_idle": "2h"}], **PROMETHEUS}, "the max_idle of a"),
    ],
)
def test_a_rule_that_needs_runs_needs_a_schedule(tmp_path, variables, rule):
    cluster = MemoryCluster(tmp_path)
    cluster.plan({**variables, "gpufleet_schedule": "external" if rule else None})
    if rule:
        with pytest.raises(Failure, match=f"gpufleet_schedule: is required, as nothing else makes {rule} take"):
            cluster.plan(variables)


def test_what_is_stored_is_the_same_for_every_person_and_holds_no_consent():
    def stored(**more):
        return StoredSettings.of(read_settings({"gpufleet_schedule": IMAGE, **more}, Problems()))

    of_one_run = {
        "gpufleet_allow": "drain,shrink",
        "gpufleet_now": "2027-01-01T00:00Z",
        "gpufleet_kubeconfig": {"a": 1},
    }
    assert stored(**of_one_run, gpufleet_kueue_manifest="/home/ada/kueue.yaml") == stored()
    assert stored(gpufleet_allow="drain,overcommit").variables["gpufleet_allow"] == ["overcommit"]
    assert stored(gpufleet_teams=["a"]).id != stored().id


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"format": "2"}, "cannot read the settings that v0.4.0 has stored, in format 2"),
        ({"variables": "half"}, "cannot be read"),
        (StoredSettings({"gpufleet_later": 1}, "").files(), "cannot read gpufleet_later of the stored settings"),
    ],
)
def test_an_image_refuses_settings_that_it_cannot_read(tmp_path, files, message):
    for name, text in {**StoredSettings({}, "").files(), **files}.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(Failure, match=message):
        scheduled_run(None, tmp_path, Problems(), check=True)


def test_the_schedule_goes_with_its_variable_even_without_pruning(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge({"gpufleet_schedule": IMAGE})
    assert base64.b64decode(cluster.api.find("Secret", "gpufleet-schedule")["data"]["format"]) == b"1"
    cluster.converge({"gpufleet_schedule": "external", "gpufleet_prune": False})
    assert [key for key in cluster.api.objects if key[3] == "gpufleet-schedule"] == []


def scheduled(cluster, folder):
    """Make a scheduled run, each of whose requests the account's roles must allow."""
    for key, content in cluster.api.find("Secret", "gpufleet-schedule")["data"].items():
        (folder / key).write_bytes(base64.b64decode(content))
    roles = [role for kind in ("ClusterRole", "Role") for role in cluster.api.of(kind)]
    rules = [rule for role in roles if role["metadata"]["name"] == "gpufleet-schedule" for rule in role["rules"]]
    request = cluster.api.request

    def authorized(method, path, *arguments, **options):
        if found := re.fullmatch(r"/apis?/(?:([^/]+)/)?v\d\w*/(?:namespaces/[^/]+/)?([^/]+)(?:/([^/]+))?", path):
            group, plural, name = found.groups("")
            verb = {"GET": "get", "POST": "create"}.get(method, method.lower())
            assert any(
                rule["apiGroups"] == [group]
                and {plural, "*"} & {*rule["resources"]}
                and verb in rule["verbs"]
                and name in rule.get("resourceNames", [name])
                for rule in rules
            ), (method, path)
        return request(method, path, *arguments, **options)

    # The cluster in memory has been written without the lock, which says whose settings came last.
    run_locked(cluster.api, Ticket("", False, StoredSettings.read(folder).id), [Writes([])], 0, Problems())
    with patch.object(cluster.api, "request", authorized):
        changes = scheduled_run(cluster.api, folder, problems := Problems())
    return changes, " ".join(problems.warnings)


def test_a_new_node_gets_past_default_volumes_an_unlisted_team_and_a_deleted_namespace(tmp_path):
    cluster = MemoryCluster(tmp_path)
    kinds = ("MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding")
    cluster.api.add(crd("admissionregistration.k8s.io/v1alpha1", kind) for kind in kinds)
    volumes = [{"claim": "cache", "path": "/cache"}]
    given = {"gpufleet_schedule": IMAGE, "gpufleet_prune": False, "gpufleet_workload_defaults": {"volumes": volumes}}
    cluster.converge({**given, "gpufleet_teams": ["a", "b", "gone"]})
    cluster.converge({**given, "gpufleet_teams": ["a", "gone"]})
    for kind in ("Namespace", "LocalQueue"):
        cluster.api.remove(kind, "gone")
    cluster.api.add([fleet.h100("new")])
    changes, warnings = scheduled(cluster, tmp_path)
    assert {"update Node new", "update ClusterQueue a", "update Namespace a"} <= set(changes)
    assert all(each in warnings for each in ("update Namespace b", "create LocalQueue gone/gone"))


def test_settings_are_stored_only_once_they_are_applied(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge(given := {"gpufleet_schedule": IMAGE, "gpufleet_teams": ["a", "b"]})
    cluster.converge({**given, "gpufleet_schedule": {"image": "example.com/newer"}}, ["schedule"])
    with pytest.raises(Failure, match="would store settings that queues"):
        cluster.plan({**given, "gpufleet_teams": ["a", "n"]}, ["schedule"])


def test_a_kueue_that_would_suspend_the_runs_is_refused(tmp_path):
    config = {"manageJobsWithoutQueueName": True}
    MemoryCluster(tmp_path).plan(given := {"gpufleet_schedule": IMAGE, "gpufleet_kueue_config": config})
    excluded = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", "kueue-system"]}
    config["managedJobsNamespaceSelector"] = {"matchLabels": None, "matchExpressions": [excluded]}
    with pytest.raises(Failure, match="gpufleet_schedule: would never run"):
        MemoryCluster(tmp_path).plan(given)


def test_three_intervals_without_a_success_are_trouble():
    record, start = schedule_record(600), datetime(2027, 1, 1, tzinfo=UTC)
    record["metadata"]["creationTimestamp"] = "2026-12-01T00:00:00Z"
    record["data"]["succeeded"] = "2027-01-01T00:00Z"
    assert schedule_trouble(record, start + timedelta(minutes=30)) == []
    assert "has succeeded since 2027-01-01T00:00Z" in schedule_trouble(record, start + timedelta(minutes=31))[0]


def test_hours_are_won_back_from_a_stop_until_its_end_and_within_the_period():
    stops = []
    for hour, stopped in (
        (1, {"a": ("vision", 8)}),
        (2, {"a": ("vision", 8), "b": ("speech", 0.5)}),
        (4, {"b": ("speech", 0.5)}),
    ):
        stops = recorded_stops({"data": updated(stops, stopped, hour * 3600)})
    assert hours_won_back(stops, 0, 10 * 3600) == {"vision": 24, "speech": 4}
    assert hours_won_back(stops, 3 * 3600, 5 * 3600) == {"vision": 8, "speech": 1}
