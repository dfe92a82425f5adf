"""A loopback proxy in front of a sandbox's API server, which can fail requests or stop a run at a given write."""

import json
import socket
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

FAULTS = (429, 500, 503, "reset", "lost reply")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            fault = self.server.decide(self.command, self.path)
        if isinstance(fault, int):
            return self.reply(fault, json.dumps({"kind": "Status", "message": "injected fault"}).encode())
        if fault != "reset":
            headers = {name: value for name, value in self.headers.items() if name not in ("Host", "Accept-Encoding")}
            response = self.server.upstream.urlopen(self.command, self.path, body or None, headers)
            if fault is None:
                return self.reply(response.status, response.data)
            if callable(fault):
                fault()
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True
        return self.connection.close()

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def reply(self, status, data):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Clients that are killed or reset are the point."""


@contextmanager
def proxied(box, decide):
    """Yield a kubeconfig that leads through the proxy.

    `decide(method, path)` returns None, a status, "reset", "lost reply", or a function to call once the
    request has been carried out, in place of a reply.
    """
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.decide, server.lock = decide, threading.Lock()
        server.upstream = urllib3.connection_from_url(box.server, ca_certs=str(box.ca_file), maxsize=32, retries=False)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield kubeconfig(f"http://127.0.0.1:{server.server_port}", box.token)
        finally:
            server.shutdown()
            server.upstream.close()


def kubeconfig(server, token, ca_file=None):
    cluster = {"server": server, **({"certificate-authority": str(ca_file)} if ca_file else {})}
    return {
        "current-context": "default",
        "clusters": [{"name": "default", "cluster": cluster}],
        "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
        "users": [{"name": "default", "user": {"token": token}}],
    }
