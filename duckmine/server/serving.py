"""Starting the server, or refusing to where it would not be safe."""

import ipaddress
import os
import secrets
import signal
import socket
import ssl
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from duckmine.errors import Error
from duckmine.server.database import opened
from duckmine.server.listener import Listener
from duckmine.server.login import Gate


def serve(options: Namespace) -> None:
    if not Path(options.database).is_file():
        raise Error(f"The database is {options.database!r}, but there is no such file.")
    if not 0 <= options.port <= 65_535:
        raise Error(f"--port is {options.port}, but it must be from 0 to 65535.")
    if options.max_connections < 1:
        raise Error(f"--max-connections is {options.max_connections}, but it must be at least 1.")
    tls = _tls(options.certificate, options.key)
    given = os.environ.get("DUCKMINE_PASSWORD")
    password = given or secrets.token_urlsafe(18)
    with _listen(options.host, options.port, tls) as listening, opened(options.database, options.write) as database:
        host, port = listening.getsockname()[:2]
        mode = f"{'writable' if options.write else 'read-only'}, {'TLS required' if tls else 'no TLS'}"
        lines = [f"Serving {options.database} ({mode}). Stop with Ctrl-C."]
        lines += [f"host={host} port={port} user={options.user} dbname={database.name}"]
        lines += [] if given else [f"Password for this run (set DUCKMINE_PASSWORD to keep one): {password}"]
        listener = Listener(database, Gate(options.user, password, tls), options.max_connections)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            print(*lines, sep="\n", flush=True)
            listener.serve(listening)


def _listen(host: str, port: int, tls: ssl.SSLContext | None) -> socket.socket:
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not (tls or ipaddress.ip_address(address[0]).is_loopback):
            raise Error(f"--host is {host!r}, which other machines can reach; add --certificate and --key for TLS.")
        return socket.create_server(address, family=family, backlog=128)
    except (OSError, UnicodeError) as error:
        raise Error(f"Cannot listen on {host!r}, port {port} ({error}); choose another --host or --port.") from error


def _tls(certificate: str | None, key: str | None) -> ssl.SSLContext | None:
    if certificate is None:
        if key is not None:
            raise Error("--key needs --certificate, the PEM file that it belongs to.")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise Error(f"--certificate and --key must name PEM files that belong together ({error}).") from error
    return context
