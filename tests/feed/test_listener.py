import asyncio
import socket

from q2sentry.base.addresses import Endpoint, bind, connect_udp
from q2sentry.sources.feed.listener import Listener
from support.game import in_event_loop


@in_event_loop
async def test_nothing_is_lost_between_busy_and_quiet_spells_and_the_queue_is_bounded():
    async def until(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.005)

    with (
        bind(Endpoint("127.0.0.1", 0), socket.SOCK_DGRAM, "") as near,
        connect_udp(Endpoint(*near.getsockname())) as far,
    ):
        listener = Listener(near, capacity=120)
        running = asyncio.create_task(listener.run())
        for _ in range(3):
            for number in range(120):
                far.send(bytes([number]))
                await asyncio.sleep(0)
                await asyncio.sleep(0)
            await until(lambda: len(listener) == 120)
            assert sorted(datagram[0] for datagram, _ in listener.take(999)) == list(range(120))
            await asyncio.sleep(0.15)
        for _ in range(125):
            far.send(b"x" * 5000)
            await asyncio.sleep(0.001)
        await until(lambda: listener.overflowed == 5)
        assert {len(datagram) for datagram, _ in listener.take(999)} == {1201}
        running.cancel()
        await asyncio.wait([running])


@in_event_loop
async def test_long_work_drains_a_busy_socket_and_overtakes_no_datagram():
    with (
        bind(Endpoint("127.0.0.1", 0), socket.SOCK_DGRAM, "") as near,
        connect_udp(Endpoint(*near.getsockname())) as far,
    ):
        listener, sent = Listener(near, capacity=1_000_000), 0
        running = asyncio.create_task(listener.run())
        async with asyncio.timeout(60):
            # Until the drain has taken the newest, which it does only once the socket is busy.
            while len(listener) < sent or sent < 100:
                await asyncio.sleep(0)
                for _ in range(2):
                    far.send(sent.to_bytes(4))
                    sent += 1
                if sent % 6 == 0:  # In the turn after asyncio has read one.
                    listener.drain_if_busy()
        assert [int.from_bytes(datagram) for datagram, _ in listener.take(sent)] == [*range(sent)]
        running.cancel()
        await asyncio.wait([running])
