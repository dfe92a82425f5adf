"""An API server in memory, for tests of whole plans. It stores what it is sent, and calls everything ready.

What depends on a real server or controller is tested on the sandbox instead.
"""

import json
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import unquote

from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import ApiError, Client

_BUILT_IN = (
    "apps",
    "batch",
    "scheduling.k8s.io",
    "rbac.authorization.k8s.io",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "resource.k8s.io",
)
_CONDITIONS = {
    "CustomResourceDefinition": "Established",
    **dict.fromkeys(("ClusterQueue", "LocalQueue", "MultiKueueCluster"), "Active"),
}


def plural_of(kind):
    name = kind.lower()
    return f"{name}es" if name.endswith("s") else f"{name[:-1]}ies" if name.endswith(("cy", "gy")) else f"{name}s"


def _key_of(obj):
    metadata = obj["metadata"]
    return obj["apiVersion"], plural_of(obj["kind"]), metadata.get("namespace", ""), metadata["name"]


def _parse(path):
    parts = [unquote(part) for part in path.strip("/").split("/")]
    api_version, rest = (parts[1], parts[2:]) if parts[0] == "api" else ("/".join(parts[1:3]), parts[3:])
    namespace, rest = (rest[1], rest[2:]) if len(rest) > 2 and rest[0] == "namespaces" else ("", rest)
    plural, name = [*rest, "", ""][:2]
    return api_version, plural, namespace, name


def _selects(term, obj):
    key, equals, value = term.partition("=")
    labels = obj["metadata"].get("labels") or {}
    return labels.get(key) == value if equals else (key.removeprefix("!") in labels) != key.startswith("!")


def _merged(base, patch):
    if not isinstance(patch, dict):
        return patch
    base = base if isinstance(base, dict) else {}
    merged = {**base, **{key: _merged(base.get(key), value) for key, value in patch.items()}}
    return {key: value for key, value in merged.items() if value is not None}


def _fields(value):
    return {f"f:{key}": _fields(item) for key, item in value.items()} if isinstance(value, dict) else {}


class MemoryApi(Client):
    host = "memory"
    configuration = SimpleNamespace(host="https://memory.invalid", verify_ssl=True, ssl_ca_cert=None)

    def __init__(self, objects=()):
        self.objects = {}
        self.add(objects)

    def add(self, objects):
        for obj in objects:
            key = _key_of(obj)
            ready = {"conditions": [{"type": _CONDITIONS.get(obj["kind"], "Ready"), "status": "True"}]}
            if obj["kind"] == "Deployment":
                ready = dict.fromkeys(("observedGeneration", "replicas", "updatedReplicas", "availableReplicas"), 1)
            metadata = {**obj["metadata"], "uid": f"uid-{key[3]}", "resourceVersion": "1"}
            metadata.setdefault("creationTimestamp", f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
            if obj["kind"] == "Namespace":
                metadata = _merged(metadata, {"labels": {"kubernetes.io/metadata.name": key[3]}})
            self.objects[key] = {"status": ready, **obj, "metadata": metadata}

    def of(self, kind):
        return [obj for _, obj in sorted(self.objects.items()) if obj["kind"] == kind]

    def find(self, kind, name):
        return next((obj for obj in self.of(kind) if obj["metadata"]["name"] == name), None)

    def remove(self, kind, name):
        del self.objects[_key_of(self.find(kind, name))]

    def request(self, method, path, query=None, body=None, content_type="", retry=True, accept=""):
        answer = self._answer(method, path, query or {}, json.loads(json.dumps(body)), content_type)
        return json.loads(json.dumps(answer))

    def _served(self):
        """The kinds of the CRDs, by API version and plural."""
        specs = [crd["spec"] for crd in self.of("CustomResourceDefinition")]
        return {(f"{s['group']}/{v['name']}", s["names"]["plural"]): s for s in specs for v in s["versions"]}

    def _answer(self, method, path, query, body, content_type):
        if path == "/version":
            return {"gitVersion": "v1.34.3"}
        if path == "/apis":
            groups = {group: {"v1"} for group in _BUILT_IN}
            for group, _, version in (api_version.partition("/") for api_version, _ in self._served()):
                groups.setdefault(group, set()).add(version)
            return {"groups": [{"name": g, "versions": [{"version": v} for v in sorted(groups[g])]} for g in groups]}
        key = api_version, plural, namespace, name = _parse(path)
        if not plural:
            return {
                "resources": [
                    {"name": name, "kind": spec["names"]["kind"], "namespaced": spec["scope"] == "Namespaced"}
                    for (version, name), spec in self._served().items()
                    if version == api_version
                ]
            }
        if "/" in api_version and api_version.partition("/")[0] not in _BUILT_IN and key[:2] not in self._served():
            raise ApiError(f"{path} is not served", 404, "not found")
        if method == "GET" and not name:
            terms = [term for term in query.get("labelSelector", "").split(",") if term]
            found = [obj for k, obj in sorted(self.objects.items()) if k[:2] == key[:2] and namespace in ("", k[2])]
            return {"kind": "List", "items": [obj for obj in found if all(_selects(term, obj) for term in terms)]}
        if "dryRun" in query:
            if body["kind"] == "Namespace" and (probe := self.find("ValidatingAdmissionPolicy", "gpufleet-probe")):
                raise ApiError("refused", 403, probe["spec"]["validations"][0]["message"])
            return body
        if method == "POST" or "apply" in content_type:
            owner = {"manager": "gpufleet", "operation": "Apply", "fieldsV1": _fields(body)}
            # Only an apply that adds to someone else's object names its uid.
            theirs = self.objects[key] if "uid" in body["metadata"] else {}
            self.add([_merged(_merged(theirs, body), {"metadata": {"managedFields": [owner]}})])
            return self.objects[_key_of(body)]
        if key not in self.objects:
            raise ApiError(f"{path} does not exist", 404, "not found")
        if method == "PATCH":
            self.objects[key] = _merged(self.objects[key], body)
        return self.objects.pop(key) if method == "DELETE" else self.objects[key]
