"""The projection predicts a server-side apply. Here the API server's own dry run checks each prediction."""

import copy
import re

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.projection import project, to_apply
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.writes import Apply
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import dig

from tests.support import exostellar
from tests.support.cluster import started
from tests.support.crds import install_crds, install_karpenter_crds, wait_established
from tests.support.neighbours import example, with_kai_chart
from tests.support.upstream import service_monitor_crd
from tools.driver.ansible import ROOT
from tools.sandbox import fleet, programs, wait_for
from tools.sandbox.api import ApiError

KINDS = {
    "install": "APIService ClusterRole ClusterRoleBinding ConfigMap CustomResourceDefinition Deployment FlowSchema "
    "MutatingWebhookConfiguration Namespace PriorityLevelConfiguration Role RoleBinding Secret Service ServiceAccount "
    "ServiceMonitor ValidatingWebhookConfiguration",
    "queues": "ClusterQueue Cohort LimitRange LocalQueue ResourceFlavor ResourceQuota Topology WorkloadPriorityClass",
    "kai": "Config PriorityClass Queue SchedulingShard",
    "autoscaling": "ExoNodeClass ExoNodePool NodeOverlay NodePool",
    "admission": "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
}
ALL_KINDS = sorted(" ".join(KINDS.values()).split())
IDENTITY = {("apiVersion",), ("kind",), ("metadata",), ("metadata", "name"), ("metadata", "namespace")}
# A CRD's schema has thousands of fields, and is replaced whole.
UNEXPLORED = {"openAPIV3Schema"}
# The server derives these from other fields: the old name of serviceAccountName, and a volume's default source.
DERIVED = {("spec", "template", "spec", "serviceAccount"), ("spec", "template", "spec", "volumes", "emptyDir")}
# A toleration without its operator means the same as with Equal, so dropping that needs no write.
MEANS_THE_SAME = ("spec", "tolerations", "operator")
# When a port changes, the old one is shown whole, with the protocol that the server gave it.
OF_A_REPLACED_ITEM = ("spec", "template", "spec", "containers", "ports", "protocol")
# A CRD's marker for a status. The server drops what is put in it, even from a strict client.
ALWAYS_EMPTY = ("spec", "versions", "subresources", "status")
# The server's default weight is the number 1, which means the same as our "1".
WEIGHT = ("spec", "fairSharing", "weight")
GONE = object()


def variables():
    given = example("teams") | {"gpufleet_kueue_prometheus": True, "gpufleet_kueue_visibility_apf": True}
    given["gpufleet_pools"][1]["topology"] = [fleet.ZONE, "kubernetes.io/hostname"]
    given["gpufleet_pools"][0] = example("kai")["gpufleet_pools"][0]
    given["gpufleet_pools"] += example("karpenter")["gpufleet_pools"] + example("exostellar")["gpufleet_pools"]
    given["gpufleet_teams"][0] |= {
        "members": {"groups": ["vision"], "users": ["ada"], "service_accounts": ["robot"]},
        "limits": {"objects": {"jobs": 50}, "storage": "1Ti", "default_requests": {"cpu": "500m"}},
    }
    return given | {
        "gpufleet_node_overlays": example("karpenter")["gpufleet_node_overlays"],
        "gpufleet_cohorts": [{"name": "lab", "spec": {"fairSharing": {"weight": 2}}}],
    }


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """No controller runs, so nothing but the test changes an object between a prediction and its dry run."""
    alone = {"kueue": False, "scheduler": False, "kubelet": False, "controller_manager": False}
    with started(tmp_path_factory, fleet.mixed(), **alone) as cluster:
        install_crds(cluster, [*programs.kai_crds(), service_monitor_crd()])
        install_karpenter_crds(cluster)
        exostellar.install(cluster, ("exonodeclasses", "exonodepools"), "Cluster")
        yield with_kai_chart(cluster)


@pytest.fixture(scope="module")
def planned(cluster):
    """Every object that site.yml would apply, by its path. Those that others need are made."""
    stages = cluster.converge(variables(), check=True).stages
    changes = [change for stage in stages.values() for change in stage.changes]
    objects = {change.write.path: change.after for change in changes if isinstance(change.write, Apply)}
    for name in {obj["metadata"].get("namespace") for obj in objects.values()} - {None, "kube-system"}:
        path = cluster.path("Namespace", name)
        apply(cluster, path, objects[path]) if path in objects else cluster.create("Namespace", name)
    for path, obj in objects.items():
        if obj["kind"] == "CustomResourceDefinition":
            apply(cluster, path, obj)
    wait_established(cluster)
    return objects


def apply(cluster, path, desired, **query):
    query |= {"fieldManager": "gpufleet", "force": "true"}
    return cluster.api.request("PATCH", path, to_apply(desired), "application/apply-patch+yaml", **query)


# Places in an object, as tuples of keys and indices


def places(value, place=()):
    if place and place not in IDENTITY:
        yield place, value
    if isinstance(value, dict | list) and not UNEXPLORED.intersection(place):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(item, (*place, key))


def field_of(place):
    """Without indices, which other people's items shift."""
    return tuple(key for key in place if isinstance(key, str))


def shape_of(place):
    return tuple(key if isinstance(key, str) else 0 for key in place)


def replaced(obj, place, value):
    """Return a copy with another value at this place, or None if the object has no such place."""
    parent = result = copy.deepcopy(obj)
    try:
        for key in place[:-1]:
            parent = parent[key]
        if value is GONE:
            del parent[place[-1]]
        else:
            parent[place[-1]] = value
    except (KeyError, IndexError):
        return None
    return result


def names_in(items):
    return [item.get("name") if isinstance(item, dict) else None for item in items]


def differences(first, second, place=()):
    """Return the fields in which two values differ."""
    if isinstance(first, dict) and isinstance(second, dict):
        pairs = {key: (first.get(key, GONE), second.get(key, GONE)) for key in first | second}
    elif isinstance(first, list) and isinstance(second, list) and names_in(first) == names_in(second):
        pairs = dict(enumerate(zip(first, second, strict=True)))
    else:
        return set() if first == second else {field_of(place)}
    return {field for key, pair in pairs.items() for field in differences(*pair, (*place, key))}


def another(value):
    """A different value, of a form that the server is likely to take."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    if re.match(r"\d+", value):
        return re.sub(r"\d+", lambda number: str(int(number[0]) + 1), value, count=1)
    return value + "x"


# The cases. Each turns a place and its value into the place to write, and what to write there.


def edited(place, value):
    return [] if value is None or isinstance(value, dict | list) else [(place, another(value))]


def removed(place, _):
    return [(place, GONE)]


def extended(place, value):
    if isinstance(value, dict) and field_of(place) != ALWAYS_EMPTY:
        return [((*place, "theirs"), "1")]
    if not (isinstance(value, list) and value):
        return []
    item = value[0]
    if not isinstance(item, dict):
        return [(place, [*value, another(item)])]
    keys = {key: another(item[key]) for key in ("name", "key", "port", "containerPort", "mountPath") if key in item}
    return [(place, [item | keys, *value])]


THEIR_CASES = {"another manager edits": edited, "another manager removes": removed, "another manager adds": extended}
OUR_CASES = {"we edit": edited, "we drop": removed, "we add": extended}


def content(obj):
    """An object without what every apply may change, and without the status, which none can."""
    metadata = {k: v for k, v in obj["metadata"].items() if k not in ("managedFields", "resourceVersion", "generation")}
    metadata["annotations"] = {k: v for k, v in metadata.get("annotations", {}).items() if k != "gpufleet/applied"}
    return {"spec": {}, **obj, "metadata": metadata, "status": None}


def misprediction(cluster, path, live, desired, dropped=None):
    result = apply(cluster, path, desired, dryRun="All", fieldValidation="Strict")
    really = differences(content(live), content(result)) - DERIVED
    predicted = differences(project(live, desired), desired)
    if dropped and not really and project(result, desired) == desired:
        # The value was the server's default, which no object shows. One apply gives the field up, and that ends it.
        predicted -= {field_of(dropped)}
    if dropped and field_of(dropped) == MEANS_THE_SAME and not predicted:
        really -= {MEANS_THE_SAME}
    if str(dig(live, *WEIGHT)) == str(dig(result, *WEIGHT)):
        really -= {WEIGHT}
    if really and OF_A_REPLACED_ITEM not in really:
        predicted -= {OF_A_REPLACED_ITEM}

    def unmatched(fields, others):
        """One side may name a whole map where the other names a key in it."""
        return sorted(".".join(a) for a in fields if not any(a[: len(b)] == b[: len(a)] for b in others))

    missed, invented = unmatched(really, predicted), unmatched(predicted, really)
    return f"missed {missed}, invented {invented}" if missed or invented else None


def overwrite(cluster, path, obj, **query):
    def written():
        metadata = {**obj["metadata"], "resourceVersion": cluster.api.get(path)["metadata"]["resourceVersion"]}
        try:
            return cluster.api.request("PUT", path, {**obj, "metadata": metadata}, fieldManager="someone", **query)
        except ApiError as error:
            # The API server itself writes the status of some kinds.
            if error.status != 409:
                raise
            return None

    return wait_for(f"a write to {path} without a conflict", written)


def owners(obj):
    return {item["manager"]: item["fieldsV1"] for item in obj["metadata"]["managedFields"] if "subresource" not in item}


def restore(cluster, path, original):
    # The first write makes its sender the owner of what it puts back. The second changes nothing but the owners.
    for _ in range(2):
        live = overwrite(cluster, path, original)
    assert owners(live) == owners(original)
    return live


def trials(cluster, path, desired, fields):
    """Yield the case, the place and the fault, if any, of each change that the server accepts."""
    live = original = apply(cluster, path, desired)
    yield "untouched", (), misprediction(cluster, path, live, desired)
    for place, value in fields:
        for case, change in (THEIR_CASES | OUR_CASES).items():
            for where, what in change(place, value):
                try:
                    if case in OUR_CASES:
                        ours, dropped = replaced(desired, where, what), where if what is GONE else None
                        yield case, where, misprediction(cluster, path, live, ours, dropped)
                    elif theirs := replaced(live, where, what):
                        edit = overwrite(cluster, path, theirs, fieldValidation="Strict")
                        try:
                            yield case, where, misprediction(cluster, path, edit, desired)
                        finally:
                            live = restore(cluster, path, original)
                except ApiError as error:
                    # An apply that does not fit the schema gets a 500.
                    if error.status not in (400, 422) and "failed to create typed patch" not in error.message:
                        raise


def test_every_kind_that_site_applies_is_covered(planned):
    assert sorted({obj["kind"] for obj in planned.values()}) == ALL_KINDS
    # A kind that this file's inventory never asks for would still have to be granted here.
    roles = yaml.safe_load_all((ROOT / "awx/rbac/apply.yaml").read_text())
    rules = [rule for role in roles for rule in role.get("rules", []) if "create" in rule["verbs"]]
    granted = {resource for rule in rules for resource in rule["resources"]}
    # test_defaults.py has the first two, which need a feature gate, and test_usage.py the third, which needs a CRD.
    elsewhere = {"mutatingadmissionpolicies", "mutatingadmissionpolicybindings", "prometheusrules"}
    # test_schedule.py has these.
    elsewhere |= {"cronjobs", "events"}
    assert granted - {path.split("/")[-2] for path in planned} == {"*", *elsewhere}


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_the_projection_agrees_with_a_dry_run(cluster, planned, kind):
    seen, tried, faults = set(), set(), []
    for path, desired in sorted(planned.items(), key=lambda item: len(str(item[1]))):
        if desired["kind"] != kind:
            continue
        # Objects of one kind are much alike, so each field is tried in the smallest that has it.
        fields = {shape_of(place): (place, value) for place, value in places(desired) if shape_of(place) not in seen}
        seen |= fields.keys()
        for case, place, fault in trials(cluster, path, desired, fields.values()):
            tried.add(case)
            if fault:
                faults.append(f"{desired['metadata']['name']}: {case} {'.'.join(map(str, place))}: {fault}")
        # Webhooks and policies would get in the way of other kinds.
        if kind not in ("CustomResourceDefinition", "Namespace"):
            cluster.api.delete(path)
    assert tried == {"untouched", *THEIR_CASES, *OUR_CASES}
    assert not faults, "\n".join(faults)
