"""Usage: python stream_reset.py h2|h3 URL CERTIFICATE STATS_URL

Makes streamed calls on one connection, resets the streams of some, and prints what it saw.
"""

import asyncio
import json
import ssl
import sys
from collections import defaultdict
from contextlib import asynccontextmanager
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import h2.connection
import h2.events
from aioquic.asyncio import QuicConnectionProtocol, connect
from aioquic.h3.connection import H3_ALPN, ErrorCode, H3Connection
from aioquic.h3.events import DataReceived
from aioquic.quic.configuration import QuicConfiguration
from h2.errors import ErrorCodes

PROTOCOL, URL, CERTIFICATE, STATS_URL = sys.argv[1:]
TARGET = urlsplit(URL)
REVISION = "2026-07-28"

#: What has arrived of each stream's body.
bodies = defaultdict(bytes)


class Http3(QuicConnectionProtocol):
    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.http = H3Connection(self._quic)

    def quic_event_received(self, event):
        for each in self.http.handle_event(event):
            if isinstance(each, DataReceived):
                bodies[each.stream_id] += each.data

    def send(self, headers, body):
        stream = self._quic.get_next_available_stream_id()
        self.http.send_headers(stream, headers)
        self.http.send_data(stream, body, end_stream=True)
        self.transmit()
        return stream

    def reset(self, stream):
        # The request is already whole, so only the reply's direction is left to abort.
        self._quic.stop_stream(stream, ErrorCode.H3_REQUEST_CANCELLED)
        self.transmit()


class Http2(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport
        self.http = h2.connection.H2Connection()
        self.http.initiate_connection()

    def data_received(self, data):
        for each in self.http.receive_data(data):
            if isinstance(each, h2.events.DataReceived):
                bodies[each.stream_id] += each.data
                self.http.acknowledge_received_data(each.flow_controlled_length, each.stream_id)
        self.transmit()

    def send(self, headers, body):
        stream = self.http.get_next_available_stream_id()
        self.http.send_headers(stream, headers)
        self.http.send_data(stream, body, end_stream=True)
        self.transmit()
        return stream

    def reset(self, stream):
        self.http.reset_stream(stream, ErrorCodes.CANCEL)
        self.transmit()

    def transmit(self):
        self.transport.write(self.http.data_to_send())


@asynccontextmanager
async def connection():
    if PROTOCOL == "h3":
        settings = QuicConfiguration(alpn_protocols=H3_ALPN, cafile=CERTIFICATE)
        address = TARGET.hostname, TARGET.port
        async with connect(*address, configuration=settings, create_protocol=Http3) as client:
            yield client
    else:
        tls = ssl.create_default_context(cafile=CERTIFICATE)
        tls.set_alpn_protocols(["h2"])
        loop = asyncio.get_running_loop()
        transport, client = await loop.create_connection(
            Http2, TARGET.hostname, TARGET.port, ssl=tls
        )
        yield client
        transport.abort()


def call(client, tool, **arguments):
    meta = {
        "io.modelcontextprotocol/protocolVersion": REVISION,
        "io.modelcontextprotocol/clientCapabilities": {},
        "progressToken": 1,
    }
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {
        ":method": "POST",
        ":scheme": "https",
        ":authority": TARGET.netloc,
        ":path": TARGET.path,
        "content-type": "application/json",
        "content-length": str(len(body)),
        "accept": "application/json, text/event-stream",
        "mcp-protocol-version": REVISION,
        "mcp-method": "tools/call",
        "mcp-name": tool,
    }
    return client.send([(k.encode(), v.encode()) for k, v in headers.items()], body.encode())


def messages(stream):
    *whole, _ = bodies[stream].split(b"\n")
    return [json.loads(line[5:]) for line in whole if line.startswith(b"data:")]


def running():
    with build_opener(ProxyHandler({})).open(STATS_URL, timeout=30) as reply:
        return json.load(reply)["running"]


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():
            await asyncio.sleep(0.05)


async def main():
    async with connection() as client:
        silent = call(client, "sleep", ms=250_000)
        noisy, kept = (call(client, "count", n=2500, every_ms=100) for _ in range(2))
        await until(lambda: bodies[silent] and messages(noisy) and messages(kept))
        counts = [running()]
        for stream in (noisy, silent):
            client.reset(stream)
            await until(lambda: running() < counts[-1])
            counts.append(running())
        heard = len(messages(kept))
        await until(lambda: len(messages(kept)) > heard)

        whole = call(client, "count", n=3, every_ms=300)
        await until(lambda: any("id" in message for message in messages(whole)))
        print(json.dumps({"running": counts, "whole": messages(whole)}))


asyncio.run(main())
