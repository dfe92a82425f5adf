"""Every request to Prometheus."""

from __future__ import annotations

import base64
import json
import os
import ssl
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from .._inventory.problems import Problems
from .._kube.failure import Failure
from .._kube.objects import Obj, dig
from .access import Access

_ATTEMPTS = 3
_TRANSIENT = (429, 502, 503, 504)
_MOST_BYTES = 256 * 2**20


class _NoRedirects(HTTPRedirectHandler):
    """Credentials go to the address that was given, and to no other."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


class Prometheus:
    def __init__(self, options: Access, problems: Problems) -> None:
        self._options, self._problems, self.labels = options, problems, options.prometheus_labels
        self._headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        basic = base64.b64encode(f"{options.prometheus_username}:{options.prometheus_password}".encode()).decode()
        self._secrets = [secret for secret in (options.prometheus_token, options.prometheus_password, basic) if secret]
        if options.prometheus_token:
            self._headers["Authorization"] = f"Bearer {options.prometheus_token}"
        elif options.prometheus_username:
            self._headers["Authorization"] = f"Basic {basic}"
        if options.prometheus_tenant:
            self._headers["X-Scope-OrgID"] = options.prometheus_tenant
        if options.prometheus_ca_cert and not os.path.isfile(options.prometheus_ca_cert):
            raise Failure(f"gpufleet_prometheus_ca_cert: there is no file {options.prometheus_ca_cert}.")
        try:
            tls = ssl.create_default_context(cafile=options.prometheus_ca_cert)
        except OSError as error:
            raise Failure(f"gpufleet_prometheus_ca_cert: is no PEM file of a CA ({error}).") from error
        if not options.prometheus_validate_certs:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        self._opener = build_opener(HTTPSHandler(context=tls), _NoRedirects)

    def now(self) -> float:
        """Return Prometheus' time. Its clock stamps the samples, and the controller's may be off."""
        return float(self._ask("query", {"query": "vector(time())"})[0]["value"][1])

    def instant(self, query: str, at: float) -> list[Obj]:
        return self._ask("query", {"query": query, "time": at})

    def range(self, query: str, start: int, end: int, step: int) -> list[Obj]:
        """Unless `start` is `end`, it must be a multiple of `step`: see stretches.py."""
        if start == end:
            return [
                {"metric": each["metric"], "values": [[end, each["value"][1]]]} for each in self.instant(query, end)
            ]
        found = self._ask("query_range", {"query": query, "start": start, "end": end, "step": step})
        if any(round(at) not in range(start, end + 1, step) for each in found for at, _ in each["values"]):
            raise self._failure(
                "answered for other times than it was asked", "Give the address of the server behind it."
            )
        return found

    def _ask(self, endpoint: str, form: Obj) -> list[Any]:
        answer = _parsed(self._post(endpoint, urlencode(form)))
        result = dig(answer, "data", "result")
        if dig(answer, "status") != "success" or not isinstance(result, list):
            raise self._failure("did not answer as Prometheus does", "Check the address and its path.")
        for warning in answer.get("warnings") or []:
            self._problems.warn(f"Prometheus warns: {self._redacted(warning)}")
        return result

    def _post(self, endpoint: str, form: str) -> bytes:
        options, attempt = self._options, 1
        while True:
            try:
                request = Request(f"{options.prometheus_url}/api/v1/{endpoint}", form.encode(), self._headers)
                with self._opener.open(request, timeout=options.prometheus_timeout) as response:
                    body: bytes = response.read(_MOST_BYTES + 1)
                if len(body) > _MOST_BYTES:
                    raise self._failure("answered with over 256 MiB", "Narrow it with gpufleet_prometheus_labels.")
                return body
            except HTTPError as error:
                if error.code not in _TRANSIENT or attempt == _ATTEMPTS:
                    raise self._refusal(error) from None
            except (OSError, HTTPException, ValueError) as error:
                cause = self._redacted(getattr(error, "reason", None) or error)
                advice = "Check gpufleet_prometheus_url."
                if "certificate" in cause.lower():
                    advice = "Set gpufleet_prometheus_ca_cert to the PEM file of its CA."
                elif "timed out" in cause:
                    advice = (
                        "Raise gpufleet_prometheus_timeout, or for the playbook idle, shorten gpufleet_idle_window."
                    )
                raise self._failure(f"cannot be queried ({cause})", advice) from None
            time.sleep(attempt / 2)
            attempt += 1

    def _refusal(self, error: HTTPError) -> Failure:
        if error.code in (401, 403):
            advice = "Check gpufleet_prometheus_token, or gpufleet_prometheus_username and _password."
            advice += "" if self._options.prometheus_tenant else " Mimir also needs gpufleet_prometheus_tenant."
        elif error.code < 400:
            advice = "It redirects, perhaps to a login page. Give the address of the API itself."
        elif detail := dig(_parsed(error.read(65_536)), "error"):
            advice = f"It says: {self._redacted(detail)}"
        else:
            advice = "Check the address, its scheme and its path."
        return self._failure(f"answered HTTP {error.code}", advice)

    def _failure(self, what: str, advice: str) -> Failure:
        return Failure(f"Prometheus at {self._options.prometheus_url} {what}. {advice}")

    def _redacted(self, answer: object) -> str:
        """Return an answer's text, shortened and with secrets masked: a gateway may echo the credentials."""
        text = str(answer)
        for secret in self._secrets:
            text = text.replace(secret, "********")
        return " ".join(text.split())[:400]


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body)
    except ValueError:
        return None
