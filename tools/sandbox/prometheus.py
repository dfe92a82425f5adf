"""A real Prometheus on loopback. conda-forge's package has no promtool, so history goes in by remote write."""

import json
import ssl
import struct
import subprocess
import urllib.request
from base64 import b64encode
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

from . import ports, programs
from .credentials import Authority
from .errors import SandboxError
from .waiting import wait_for

USER, PASSWORD = "reader", "correct-horse-battery"
_BCRYPT = "$2b$04$o/R/k1C4qgXY0nF3svXIleSTqaqlToB5GxEAtJYwa7gyDyAhuQkmy"
# Prometheus refuses samples an hour older than its newest, so all series advance together.
_BATCH_SECONDS = 1200

# Labels, with the name as __name__, and values by Unix time.
Series = tuple[Mapping[str, str], Mapping[int, float]]


class Prometheus:
    def __init__(
        self,
        directory: Path,
        secured: bool = False,
        config: Mapping[str, object] | None = None,
        flags: Iterable[str] = (),
    ) -> None:
        """`secured` serves TLS, signed by `ca_file`, to USER alone."""
        self._config, self._flags = config or {}, list(flags)
        self._directory, self._secured, self._port = directory, secured, ports.reserve()
        self.ca_file = directory / "ca.crt"
        self.url = f"{'https' if secured else 'http'}://127.0.0.1:{self._port}"

    def _command(self) -> list[str]:
        folder = self._directory
        (folder / "prometheus.yml").write_text(json.dumps(self._config))
        command = [
            str(programs.binary("prometheus")),
            f"--web.listen-address=127.0.0.1:{self._port}",
            "--web.enable-remote-write-receiver",
            *self._flags,
        ]
        if self._secured:
            authority = Authority.create("prometheus-ca", self.ca_file, folder / "ca.key")
            authority.issue_to("prometheus", folder / "server.crt", folder / "server.key")
            tls = {"cert_file": "server.crt", "key_file": "server.key"}
            (folder / "web.yml").write_text(json.dumps({"tls_server_config": tls, "basic_auth_users": {USER: _BCRYPT}}))
            command.append("--web.config.file=web.yml")
        return command

    def __enter__(self) -> Self:
        with (self._directory / "log").open("wb") as log:
            self._process = subprocess.Popen(self._command(), cwd=self._directory, env={}, stdout=log, stderr=log)
        try:
            wait_for("Prometheus to be ready", self._is_ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def write(self, series: Iterable[Series]) -> None:
        """Give all history in one call."""
        batches: dict[int, list[bytes]] = {}
        for labels, values in series:
            named = b"".join(
                _field(1, _field(1, k.encode()) + _field(2, v.encode())) for k, v in sorted(labels.items())
            )
            samples: dict[int, list[bytes]] = {}
            for at, value in sorted(values.items()):
                sample = b"\x09" + struct.pack("<d", value) + b"\x10" + _varint(at * 1000)
                samples.setdefault(at // _BATCH_SECONDS, []).append(_field(2, sample))
            for batch, encoded in samples.items():
                batches.setdefault(batch, []).append(_field(1, named + b"".join(encoded)))
        for batch in sorted(batches):
            message = b"".join(batches[batch])
            # Snappy's block format, as one literal.
            self._send("/api/v1/write", _varint(len(message)) + b"\xfc" + struct.pack("<I", len(message) - 1) + message)

    def query(self, expr: str) -> list[dict[str, Any]]:
        return list(json.loads(self._send(f"/api/v1/query?{urlencode({'query': expr})}"))["data"]["result"])

    def _is_ready(self) -> bool:
        if self._process.poll() is not None:
            raise SandboxError(f"Prometheus exited: {(self._directory / 'log').read_text()[-2000:]}")
        try:
            self._send("/-/ready")
        except OSError:
            return False
        return True

    def _send(self, path: str, body: bytes | None = None) -> bytes:
        context = ssl.create_default_context(cafile=self.ca_file) if self._secured else None
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        headers = {"Authorization": "Basic " + b64encode(f"{USER}:{PASSWORD}".encode()).decode()}
        with opener.open(urllib.request.Request(self.url + path, body, headers), timeout=60) as response:
            return bytes(response.read())


class VictoriaMetrics(Prometheus):
    """Another server with the same API, and a query engine of its own."""

    def __init__(self, directory: Path, program: str) -> None:
        super().__init__(directory)
        self._program = program

    def _command(self) -> list[str]:
        return [self._program, f"-httpListenAddr=127.0.0.1:{self._port}", "-retentionPeriod=100y"]

    def write(self, series: Iterable[Series]) -> None:
        super().write(series)
        self._send("/internal/force_flush")


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content
