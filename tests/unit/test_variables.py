"""Input as people type it."""

from dataclasses import fields

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.settings import Settings
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.variables import InstallSettings
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGES, VARIABLES, read_settings
from ansible_collections.gpufleet.kueue.plugins.plugin_utils._variables import collect

from tests.support.planning import Planned
from tools.driver.ansible import ROOT
from tools.sandbox import fleet

POOLS = "gpufleet_pools: [{name: h100, selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}}]\n"


def variables(text):
    loaded = yaml.safe_load(text)
    return collect(loaded, loaded, None)


def planned(text):
    return Planned(variables(text if "gpufleet_pools" in text else POOLS + text), fleet.mixed())


def team(fields):
    return f"gpufleet_teams: [{{name: a, {fields}}}]"


def pool(fields):
    return f"gpufleet_pools: [{{name: p, {fields}}}]"


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        *((team("quota: {h100: 8}"), team(f"quota: {{h100: {q}}}")) for q in ("'8'", "8.0", "'8.0'", "' 8 '", "50%")),
        (team("quota: {h100: 25%}"), team("quota: {h100: 25 %}")),
        (team("quota: {cpu: 12}"), team("quota: {cpu: 12000m}")),
        (team("quota: {cpu: {cpu: 1, memory: 16Gi}}"), team("quota: {cpu: {cpu: 1, memory: 16384 Mi}}")),
        (team("share: 2"), team("share: '2.0'")),
        (team("namespaces: [x]"), team("namespaces: x")),
        (team("namespaces: [x, z]"), team("namespaces: 'x, z'")),
        (team("namespaces: [x]"), team("namespaces: [x, null, x]")),
        (team("members: {groups: ['cn=a,o=b']}"), team("members: {groups: 'cn=a,o=b', users: }")),
        (team("borrow: false, default_queue: true"), team("borrow: 'false', default_queue: 'Yes'")),
        (team("borrow: {h100: 1}"), team("borrow: {h100: '1'}")),
        (team(""), team("quota: , share: , borrow: , namespaces: , members: ''")),
        (team(""), "gpufleet_teams: a"),
        (team(""), "gpufleet_teams: {name: a}"),
        (team(""), 'gpufleet_teams: "\\uFEFF- name: a\\r\\n"'),
        (team(""), 'gpufleet_teams: ["a\\r"]'),
        (pool("selector: {kubernetes.io/hostname: cpu-1}"), pool("selector: kubernetes.io/hostname=cpu-1")),
        (pool("selector: {kubernetes.io/hostname: cpu-1}"), pool("selector: 'kubernetes.io/hostname in (cpu-1)'")),
    ],
)
def test_other_spellings_give_the_clean_result(clean, typed):
    expected, got = planned(clean), planned(typed)
    assert (expected.errors, got.errors) == ("", "")
    # The record of the pools has a digest of the settings as they are spelt.
    assert [o for o in got.objects if o["kind"] != "ConfigMap"] == [
        o for o in expected.objects if o["kind"] != "ConfigMap"
    ]


def test_survey_strings_and_empty_answers():
    problems = Problems()
    given = {"wait": "false", "wait_timeout": "60", "allow": "drain, Shrink", "kueue_version": "0.17.0", "prune": ""}
    settings = read_settings({f"gpufleet_{name}": value for name, value in given.items()}, problems)
    assert problems.errors == []
    assert (settings.wait, settings.wait_timeout, settings.prune) == (False, 60, True)
    assert (settings.allow, str(settings.of(InstallSettings).kueue_version)) == (["drain", "shrink"], "v0.17.0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (pool("selector: {cuda: 1.10}"), "gpufleet_pools[0].selector.cuda: YAML read this as the number or date 1.1,"),
        (pool("selector: {on: x}"), "gpufleet_pools[0].selector.True: YAML read this as the boolean true"),
        (pool("selector: {since: 2024-01-01}"), "selector.since: YAML read this as the number or date 2024-01-01"),
        (team("namespaces: [no]"), "gpufleet_teams[0].namespaces[0]: YAML read this as the boolean false"),
        (
            pool("selector: a=b, reserve: {memory: 16GB}"),
            "reserve.memory: '16GB' is not a Kubernetes quantity. Write 16Gi",
        ),
        (pool("selector: a=b, reserve: {memory: 512m}"), "reserve.memory: '512m' means 0.512 bytes"),
        (pool("selector: a=b, reserve: {memory: 8}"), "reserve.memory: 8 means 8 bytes. Add a unit, as in 8Gi"),
        (pool("selector: a=b, reserve: {cpu: 500M}"), "reserve.cpu: '500M' means 500,000,000 cores"),
        (
            pool("selector: kubernetes.io/os, reserve: {cpus: 1}"),
            "reserve.cpus: no node of the pool has this resource. Did",
        ),
        (pool("selector: kubernetes.io/os, reserve: {cpu: 999}"), "reserve.cpu: leaves nothing for jobs"),
        (pool("selector: 'a=b=c'"), "gpufleet_pools[0].selector: 'a=b=c' is not a selector"),
        (pool("selector: {}"), "gpufleet_pools[0].selector: is required, as discovery found no pool 'p'"),
        (pool("selector: a=b, taints: [{key: x, effect: NoExecute}]"), "NoExecute would evict"),
        (pool("selector: a=b, topology: [kubernetes.io/hostname, zone]"), "must be the last level"),
        (pool("selector: kubernetes.io/os, topology: rack"), "topology: no node of the pool has the label rack"),
        (team("quota: {h100: 1.5}"), "quota.h100: 1.5 is not a whole number"),
        (team("quota: {h100: -1}"), "quota.h100: -1 is negative"),
        (team("quota: {h100: true}"), "quota.h100: True is not a quantity"),
        (team("quota: {h100: .inf}"), "quota.h100: 'inf' is not a quantity"),
        (team("quota: {h100: 120%}"), "quota.h100: must be from 0% to 100%"),
        (team("quota: 8"), "gpufleet_teams[0].quota: must name the pool"),
        (team("borrow: 1"), "gpufleet_teams[0].borrow: must name the pool"),
        (team("lend: {a100: 1}"), "lend.a100: unknown pool. Did you mean 'nvidia-a100-sxm4-80gb'?"),
        (team("quota: {h100: {nvidia.com/gpus: 1}}"), "has no such resource. Did you mean 'nvidia.com/gpu'?"),
        (team("namespaces: kube-system"), "'kube-system' is a system namespace"),
        (team("namespaces: " + "x" * 64), "has 64 characters, and Kubernetes allows 63"),
        (team("limits: {objects: {cpu: 1}}"), "Compute is Kueue's to limit"),
        (team("limits: {objects: {job: 1}}"), "limits.objects.job: unknown resource. Did you mean 'jobs'?"),
        (team("limits: {default_requests: {nvidia.com/gpu: 1}}"), "cannot be a default for every container"),
        ("gpufleet_teams: [a, {name: b, namespaces: a}]", "'a' already belongs to the team 'a'"),
        ("gpufleet_teams: [{namespaces: a}]", "gpufleet_teams[0].name: is required"),
        ("gpufleet_teams: [\"a' || true || '\"]", "is not valid in Kubernetes"),
        ("gpufleet_kueue_version: 0.20", "gpufleet_kueue_version: 0.2 is not a release"),
        ("gpufleet_allow: [drian]", "Did you mean 'drain'?"),
        ("gpufleet_exclude_nodes: gpufleet/pool=cpu", "gpufleet_exclude_nodes: selects by gpufleet/pool"),
        ("gpufleet_wait: maybe", "gpufleet_wait: must be true or false"),
        ("gpufleet_team: []", "gpufleet_team: unknown variable. Did you mean 'gpufleet_teams'?"),
    ],
)
def test_a_bad_value_is_named_with_its_place_and_cause(text, message):
    errors = planned(text).errors
    assert message in errors
    assert len(errors.splitlines()) == 1


def test_a_bad_pool_does_not_also_make_its_quotas_unknown():
    errors = planned("gpufleet_pools: [{name: H100, selector: a=b}]\n" + team("quota: {H100: 8}")).errors
    assert [error.partition(":")[0] for error in errors.splitlines()] == ["gpufleet_pools[0].name"]


def test_an_alias_bomb_is_refused_without_being_expanded():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 12)]
    text = "\n".join(["l0: &l0 [x]", *levels, "gpufleet_teams: *l11"])
    with pytest.raises(Failure, match="gpufleet_teams: expands to over 1,000,000 values"):
        collect(["gpufleet_teams"], yaml.safe_load(text), None)


def test_too_many_teams_are_refused():
    problems = Problems()
    read_settings({"gpufleet_teams": [f"t{n}" for n in range(5001)]}, problems)
    assert list(map(str, problems.errors)) == ["gpufleet_teams: has 5,001 entries, and the limit is 5,000."]


def test_every_variable_is_in_the_manual_and_every_setting_is_a_variable():
    manual = (ROOT / "docs/variables.md").read_text()
    assert [name for name in VARIABLES if f"`{name}`" not in manual] == []
    classes = [Settings, *(stage.settings for stage in STAGES if stage.settings)]
    settings = {f"gpufleet_{field.name}" for each in classes for field in fields(each)}
    assert settings - VARIABLES.keys() == {
        f"gpufleet_{n}"
        for n in ("given", "invalid", "membership", "of_stages", "prometheus", "variables", "is_scheduled")
    }
