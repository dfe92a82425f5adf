"""Stands in for the cluster network: the API server reaches Services through this HTTP CONNECT proxy."""

import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress

from .api import Api, Object
from .watching import follow

# Relative to the working folder that both ends share, because a socket's path is limited to 107 bytes.
SOCKET = "tunnel.sock"

EGRESS_CONFIGURATION = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [
        {"name": "cluster", "connection": {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": SOCKET}}}}
    ],
}


class Tunnel(socketserver.ThreadingUnixStreamServer):
    """Dials only the loopback ports in `routes`, by Service name, whatever address is asked for.

    `dial_pod`, if given, connects to the other Services.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, routes: dict[str, int], dial_pod: Callable[[Object], socket.socket] | None = None) -> None:
        super().__init__(SOCKET, _Connection)
        self._routes = routes
        self._dial_pod = dial_pod
        self._services: dict[str, Object] = {}

    def start(self, api: Api) -> None:
        follow(api, "/api/v1/services", self._notice)
        threading.Thread(target=self.serve_forever, args=(3600,), daemon=True).start()

    def dial(self, address: str) -> socket.socket:
        if service := self._services.get(address):
            if port := self._routes.get(service["metadata"]["name"]):
                return socket.create_connection(("127.0.0.1", port))
            if self._dial_pod:
                return self._dial_pod(service)
        raise ConnectionRefusedError(address)

    def _notice(self, event: str, service: Object) -> None:
        address = service["spec"].get("clusterIP", "")
        if event == "DELETED":
            self._services.pop(address, None)
        else:
            self._services[address] = service


class _Connection(socketserver.StreamRequestHandler):
    server: Tunnel

    def handle(self) -> None:
        request = self.rfile.readline().decode().split()
        while self.rfile.readline().strip():
            pass
        if len(request) != 3:
            return
        try:
            upstream = self.server.dial(request[1].rpartition(":")[0])
        except OSError:
            self.wfile.write(b"HTTP/1.1 503 connection refused\r\n\r\n")
            return
        with upstream:
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            replies = threading.Thread(target=pipe, args=(upstream, self.connection), daemon=True)
            replies.start()
            pipe(self.connection, upstream)
            replies.join()


def pipe(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
