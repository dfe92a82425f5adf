"""The supervisor's own HTTP endpoint, for the Sandbox object and for the API server's authorizer."""

import http.client
import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .api import Object

Handler = Callable[[Object], Any]


def serve(port: int, handlers: dict[str, Handler]) -> None:
    class Request(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            handler = handlers.get(self.path.partition("?")[0])
            if handler is None:
                self.send_error(404)
                return
            answer = json.dumps(handler(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", port), Request)
    threading.Thread(target=server.serve_forever, args=(3600,), daemon=True).start()


def call(port: int, path: str) -> Any:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("POST", path, body=b"{}")
        return json.load(connection.getresponse())
    finally:
        connection.close()
