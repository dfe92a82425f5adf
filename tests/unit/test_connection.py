"""Credentials from exec plugins, overrides and proxies. No request is sent."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube import connection, credentials
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kubeconfig import as_kubeconfig

SERVER = "https://127.0.0.1:1"


def with_plugin(tmp_path, script):
    plugin = tmp_path / "plugin"
    plugin.write_text(f"#!/bin/sh\necho run >>{tmp_path}/runs\n{script}\n")
    plugin.chmod(0o755)
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": str(plugin)}}
    return {
        "clusters": [{"name": "c", "cluster": {"server": SERVER}}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "c",
    }


def short_token():
    ends = f"{datetime.now(UTC) + timedelta(seconds=290):%Y-%m-%dT%H:%M:%SZ}"
    status = {"token": "short-lived", "expirationTimestamp": ends}
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}
    return f"echo '{json.dumps(answer)}'"


def test_a_failing_exec_plugin_is_quoted(tmp_path):
    with pytest.raises(Failure, match=r"exec plugin gave no credentials .*SSO session has expired"):
        connection.connect({"kubeconfig": with_plugin(tmp_path, "echo SSO session has expired >&2; exit 1")})


def test_a_short_token_is_renewed_now_and_then_and_overrides_stay(tmp_path, monkeypatch):
    made = connection.connect({"kubeconfig": with_plugin(tmp_path, short_token()), "host": "https://127.0.0.1:2"})
    runs = (tmp_path / "runs").read_text()
    assert [made.headers() for _ in range(20)] == [[("Authorization", "Bearer short-lived")]] * 20
    assert (tmp_path / "runs").read_text() == runs

    monkeypatch.setattr(credentials, "_REFRESH_SECONDS", 0)
    assert as_kubeconfig(made)["clusters"][0]["cluster"]["server"] == "https://127.0.0.1:2"
    assert (tmp_path / "runs").read_text() == runs + "run\n"


@pytest.mark.parametrize(("no_proxy", "proxied"), [("127.0.0.1", False), ("127.0.0.9", True)])
def test_helm_gets_the_proxy_only_if_our_requests_use_it(monkeypatch, no_proxy, proxied):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    options = {"host": SERVER, "api_key": "unused", "proxy": "http://127.0.0.1:3", "no_proxy": no_proxy}
    assert ("proxy-url" in as_kubeconfig(connection.connect(options))["clusters"][0]["cluster"]) == proxied


@pytest.mark.parametrize(
    ("status", "detail", "advice"),
    [
        (403, 'User "system:anonymous" cannot get path "/apis"', "no credentials were sent"),
        (0, "[SSL: CERTIFICATE_VERIFY_FAILED] Missing Authority Key Identifier", "Use Python 3.12"),
    ],
)
def test_advice_names_the_real_cause(status, detail, advice):
    client = Client(connection.connect({"host": SERVER, "api_key": "unused"}))
    assert advice in client._explain("GET", "/apis", status, detail)
