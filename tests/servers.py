"""A web server on this machine, for the length of a test."""

import contextlib
import functools
import http.server
import threading


@contextlib.contextmanager
def serving(folder):
    """Serves a folder, and gives its address."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
