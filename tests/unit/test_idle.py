"""The idle report's options and arithmetic. Its queries are tested against a real Prometheus."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle.holders import Surroundings, holder
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle.metrics import Window
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle.options import VARIABLE_OF, read_options
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.discovery.hardware import discover
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.portions import part_of_card
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import VARIABLES

from tools.driver.jobs import GPU, pod_spec
from tools.sandbox import fleet

URL = "http://127.0.0.1:1"


def test_every_option_has_a_variable_that_site_accepts():
    assert set(VARIABLE_OF.values()) <= VARIABLES.keys()


def test_options_are_read_as_people_type_them():
    typed = {
        "prometheus_url": f" {URL}/thanos/api/v1/ ",
        "window": "1H 30m",
        "threshold": "2.5 %",
        "namespaces": "a, b",
    }
    options = read_options({**typed, "prometheus_token": "Bearer abc\n"}, Problems())
    assert (options.prometheus_url, options.prometheus_token) == (f"{URL}/thanos", "abc")
    assert (options.window, options.threshold, options.namespaces) == (5400, 2.5, ["a", "b"])


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"prometheus_url": None}, "gpufleet_prometheus_url: is required"),
        ({"prometheus_url": "127.0.0.1:1"}, "must be an address"),
        ({"prometheus_url": "http://me:hush@127.0.0.1:1"}, "must hold no credentials"),
        ({"prometheus_token": "hush\nhush"}, "a line break"),
        ({"prometheus_token": "hush", "prometheus_username": "me"}, "Keep one"),
        ({"prometheus_password": "hush"}, "gpufleet_prometheus_username: is required"),
        ({"prometheus_metric_prefixes": "amd.*"}, "not valid in Prometheus"),
        ({"prometheus_labels": {'a="b",c': "d"}}, "not valid in Prometheus"),
        ({"namespaces": ['a"}']}, "not valid in Kubernetes"),
        ({"window": 60}, "not a duration"),
        ({"window": "1m"}, "from 10m to 90d"),
        ({"threshold": 0}, "above 0"),
    ],
)
def test_bad_options_are_explained_without_their_secrets(given, said):
    with pytest.raises(Failure, match=said) as raised:
        read_options({"prometheus_url": URL, **given}, Problems())
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("seconds", [600, 3600, 7260, 86_400, 90 * 86_400])
def test_the_buckets_stay_few_and_inside_the_window(seconds):
    window = Window.ending(1_800_000_077.5, seconds)
    assert len(window.buckets) <= 61
    assert seconds - 120 < sum(end - start for start, end in window.buckets) <= seconds
    assert 0 <= window.now - window.buckets[-1][1] < 120


@pytest.mark.parametrize(
    ("profile", "model", "part"),
    [
        ("2g.12gb", "NVIDIA A30", 1 / 2),
        ("1g.10gb+me", "NVIDIA H100", 1 / 7),
        ("CPX", "AMD Instinct MI300A", 1 / 6),
        ("dpx_nps2", "mi300x", 1 / 2),
        ("spx", "mi300x", None),
    ],
)
def test_parts_of_a_card(profile, model, part):
    assert part_of_card(profile, model) == part


def test_a_bound_pod_holds_its_gpus_before_it_runs_and_an_unbound_one_none():
    node = Node.from_object(fleet.h100("h100"))
    around = Surroundings({"h100": node}, discover([node], []), {}, {})
    metadata = {"name": "p", "namespace": "lab", "labels": {"jobset.sigs.k8s.io/jobset-name": "set"}}
    pod = {"kind": "Pod", "metadata": metadata, "spec": pod_spec({GPU: 2}), "status": {"phase": "Pending"}}
    assert holder(pod, around) is None
    pod["spec"]["nodeName"] = "h100"
    found = holder(pod, around)
    assert (found.devices, found.part, str(found.workload)) == (2, 1, "JobSet lab/set")
