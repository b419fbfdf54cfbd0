"""Odd servers on loopback: `odd.py NAME...`. It writes their ports to `ports.json`, and prints each request.

A name is `web`, `proxy`, `silent`, `slow-dns`, or that of a certificate, with `+12`, `+mutual`, `+group` or `+front=PORT`.
"""

import base64
import contextlib
import gzip
import json
import select
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
FAILED = b'{"state":"failed"}'
ZIPPED = gzip.compress(FAILED)
FOR_EVER = 3600.0


def sized(body: bytes, head: bytes = OK, length: int | None = None) -> bytes:
    return head + b"Content-Length: %d\r\n\r\n" % (length or len(body)) + body


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


# Each answer is a list of what to send and how long to pause.
ANSWERS: dict[str, list[bytes | float]] = {
    "plain": [sized(b"direct")],
    "closing": [OK + b"\r\nuntil the end"],
    "old": [b"HTTP/1.0 200\n\nold"],
    "headers": [sized(b"many", OK + b"".join(b"X-%d: y\r\n" % n for n in range(120)))],
    "folded": [sized(b"folded", OK + b"X-A: b\r\n c\r\nX-B : d\r\nX(C): e\r\n")],
    "hints": [b"HTTP/1.1 103 Early Hints\r\n\r\n", sized(b"hinted")],
    "gzip": [sized(ZIPPED, OK + b"Content-Encoding: GZIP\r\n")],
    "cookie": [sized(b"", OK + b"Set-Cookie: id=crumb42\r\n")],
    "signed": [sized(b"", b"HTTP/1.1 302 Found\r\nLocation: /plain?X-Amz-Signature=seal42\r\n")],
    "late-sized": [sized(b"", length=len(FAILED)), 3.0, FAILED],
    "late-chunked": [CHUNKED, 3.0, chunk(FAILED) + chunk(b"")],
    "late-closing": [OK + b"\r\n" + FAILED[:5], 5.0, FAILED[5:]],
    "stalled": [sized(b"some", length=9), FOR_EVER],
    "cut-sized": [sized(b"some", length=9)],
    "cut-chunked": [CHUNKED + chunk(b"some")],
    "cut-closing": [OK + b"\r\n" + FAILED[:5]],
    "cut-gzip": [sized(ZIPPED[:-12], OK + b"Content-Encoding: gzip\r\n")],
    "long": [sized(b'{"start":"fine","pad":"' + b"x" * 2**21 + b'","state":"failed"}')],
    "events": [OK + b"Content-Type: text/event-stream\r\n\r\ndata: fine\n\n", FOR_EVER],
    "mute": [FOR_EVER],
    "nothing": [],
    "other": [b"SSH-2.0-other\r\n"],
    "404": [sized(b"", b"HTTP/1.1 404 Not Found\r\n")],
    "410": [sized(b"", b"HTTP/1.1 410 Gone\r\n")],
    "503": [sized(b"", b"HTTP/1.1 503 Service Unavailable\r\n")],
}


def read_request(client: socket.socket) -> tuple[str, dict[str, str]]:
    with client.makefile("rb") as stream:
        line = stream.readline().decode().strip()
        fields = (field.decode().partition(":") for field in iter(lambda: stream.readline().strip(), b""))
        headers = {name.lower(): value.strip() for name, _, value in fields}
        body = stream.read(int(headers.get("content-length", 0))).decode()
    sys.stdout.write(f"{line} host={headers.get('host')} body={body}\n")
    return line, headers


def web(client: socket.socket) -> None:
    line, headers = read_request(client)
    path, _, query = line.split()[1][1:].partition("?")
    if path == "redirect":
        client.sendall(sized(b"", b"HTTP/1.1 307 Moved\r\nLocation: %s\r\n" % query.encode()))
    elif path == "who":
        client.sendall(sized(f"{headers['host']} {headers.get('authorization')}".encode()))
    for step in ANSWERS.get(path, []):
        time.sleep(step) if isinstance(step, float) else client.sendall(step)


def proxy(client: socket.socket) -> None:
    """It speaks HTTP and SOCKS, and answers in the server's place with what it was asked for."""
    version = client.recv(1, socket.MSG_PEEK)
    if version == b"\5":
        client.recv(99)
        client.sendall(b"\5\0")
        asked = f"SOCKS 5 {client.recv(999)[3:].hex()}"
        client.sendall(b"\5\0\0\1" + bytes(6))
    elif version == b"\4":
        asked = f"SOCKS 4 {client.recv(999)[2:8].hex()}"
        client.sendall(b"\0\x5a" + bytes(6))
    else:
        line, headers = read_request(client)
        asked = f"{line} {base64.b64decode(headers.get('proxy-authorization', '')[6:]).decode()}"
        if not line.startswith("CONNECT"):
            return client.sendall(sized(asked.encode()))
        client.sendall(OK + b"\r\n")
    if client.recv(1, socket.MSG_PEEK) == b"\x16":
        client = context("p256", []).wrap_socket(client, server_side=True)
    client.sendall(sized(f"{asked} for {read_request(client)[1]['host']}".encode()))


def context(name: str, options: list[str]) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{name}.crt", f"{name}.key")
    if "12" in options:
        tls.maximum_version = ssl.TLSVersion.TLSv1_2
    if "group" in options:
        tls.set_ecdh_curve("secp521r1")
    if "mutual" in options:
        tls.load_verify_locations("ca.crt")
        tls.verify_mode = ssl.CERT_REQUIRED
    return tls


def pass_on(client: socket.socket, port: int) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    with tls.wrap_socket(socket.create_connection(("127.0.0.1", port))) as server:
        client.setblocking(False)
        server.setblocking(False)
        while True:
            for source in select.select([client, server], [], [])[0]:
                with contextlib.suppress(ssl.SSLWantReadError):
                    if not (data := source.recv(65536)):
                        return
                    (server if source is client else client).sendall(data)


def secure(name: str) -> Callable[[socket.socket], None]:
    """It closes each connection without `close_notify`."""
    certificate, *options = name.split("+")
    tls, behind = context(certificate, options), name.partition("+front=")[2]

    def handle(client: socket.socket) -> None:
        with tls.wrap_socket(client.dup(), server_side=True) as stream:
            pass_on(stream, int(behind)) if behind else web(stream)

    return handle


def in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments).start()


def serve(listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
    def one(client: socket.socket) -> None:
        with client, contextlib.suppress(OSError, IndexError):
            try:
                handle(client)
            finally:
                # Closing with unread data would reset the connection, and lose a TLS alert.
                client.shutdown(socket.SHUT_WR)
                while client.recv(9999):
                    pass

    while True:
        in_background(one, listener.accept()[0])


def slow_dns(listener: socket.socket) -> None:
    """It passes each query on to 127.53.0.3, a second late."""

    def one(query: bytes, client: tuple[str, int]) -> None:
        time.sleep(1)
        with socket.socket(type=socket.SOCK_DGRAM) as server:
            server.sendto(query, ("127.53.0.3", 53))
            listener.sendto(server.recv(9999), client)

    while True:
        in_background(one, *listener.recvfrom(9999))


ports: dict[str, int] = {}
kept: list[socket.socket] = []
for name in sys.argv[1:]:
    if name == "silent":
        # The port of `web` on another address. A listener whose queue is full lets further connections hang.
        kept.append(socket.create_server(("127.0.0.2", ports["web"]), backlog=0))
        kept.append(socket.create_connection(("127.0.0.2", ports["web"])))
    elif name == "slow-dns":
        kept.append(socket.socket(type=socket.SOCK_DGRAM))
        kept[-1].bind(("127.53.0.1", 53))
        in_background(slow_dns, kept[-1])
    else:
        kept.append(socket.create_server(("127.0.0.1", 0)))
        ports[name] = kept[-1].getsockname()[1]
        in_background(serve, kept[-1], {"web": web, "proxy": proxy}.get(name) or secure(name))
with open("ports.json", "w") as file:
    json.dump(ports, file)
print("listening")
threading.Event().wait()
