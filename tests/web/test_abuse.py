"""Clients that hold on to connections, against our own server on loopback."""

import asyncio
import contextlib
import resource
import socket

from aiohttp import web

from q2sentry.base.addresses import Endpoint
from q2sentry.web import connections
from support.game import in_event_loop
from support.sidecar import SidecarProcess, wait_for

HALF_A_HEAD = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
HALF_A_BODY = b"POST /v1/hits HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"


def is_open(client):
    try:
        return client.recv(1, socket.MSG_DONTWAIT) != b""
    except BlockingIOError:
        return True
    except ConnectionError:
        return False


def test_1100_half_requests_keep_nobody_out_and_leave_the_log_short(tmp_path):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def usual_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    with (
        SidecarProcess(tmp_path / "state", preexec_fn=usual_limit) as sidecar,
        contextlib.ExitStack() as stack,
    ):
        clients = []
        for number in range(1100):
            clients.append(
                stack.enter_context(socket.create_connection(Endpoint.parse(sidecar.http)))
            )
            clients[-1].sendall(HALF_A_BODY if number % 2 else HALF_A_HEAD)
            if number % 50 == 49:  # This also keeps the kernel's queue from making us wait.
                assert sidecar.get("/healthz") == {"status": "ok"}

        def are_few():
            # Those that came in one turn of the loop make way only for the next.
            sidecar.get("/healthz")
            return sum(map(is_open, clients)) <= connections.MOST_CONNECTIONS

        wait_for(are_few, timeout=connections.PATIENCE_S / 2)
        assert len(sidecar.log.splitlines()) < 10


@in_event_loop
async def test_a_quiet_client_is_closed_and_garbage_is_logged_ever_more_rarely(monkeypatch, caplog):
    assert connections.PATIENCE_S + connections._SWEEP_EVERY_S < 60
    monkeypatch.setattr(connections, "PATIENCE_S", 0.2)
    monkeypatch.setattr(connections, "_SWEEP_EVERY_S", 0.05)

    async def reading(request):
        return web.Response(body=await request.read())

    app = web.Application()
    app.router.add_post("/v1/hits", reading)
    with socket.create_server(("127.0.0.1", 0)) as bound:
        async with connections.serving(app, bound):
            for sent in (b"", HALF_A_HEAD, HALF_A_BODY, *[b"GET / HTTP/9\r\n\r\n"] * 100):
                reader, writer = await asyncio.open_connection(*bound.getsockname())
                writer.write(sent)
                with contextlib.suppress(ConnectionError):
                    await asyncio.wait_for(reader.read(), 60)
                writer.close()
    assert len(caplog.records) < 10
