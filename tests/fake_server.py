"""A loopback HTTP server for tests of `run`."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def make_completion(text, reason="stop", model="m-1", **message):
    """Return the status and body of a successful chat completion."""
    choice = {"message": {"content": text, **message}, "finish_reason": reason}
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    return 200, {"model": model, "choices": [choice], "usage": usage}


@contextmanager
def start_server(respond):
    """Yield a server that answers each POST with `respond(body)`.

    `respond` returns `(status, body)`, `(status, body, headers)`, or a simulated network failure:
    "drop", "stall", "trickle" or "endless". `server.requests` records each `(time, body, headers)`,
    and `server.paths` each path.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            with suppress(OSError, ValueError):  # the client may have disconnected
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                server.requests.append((time.monotonic(), body, self.headers))
                server.paths.append(self.path)
                self.send_outcome(respond(body))

        def send_outcome(self, outcome):
            if outcome == "stall":
                stop.wait(30)
            if outcome in ("trickle", "endless"):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                while not stop.wait(0.05):
                    self.wfile.write(b" " * (1 if outcome == "trickle" else 60_000))
            if isinstance(outcome, str):
                return
            status, body, *headers = outcome
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    stop = threading.Event()
    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.paths = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            stop.set()
            server.shutdown()
