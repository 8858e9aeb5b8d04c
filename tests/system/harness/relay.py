"""A TCP relay on loopback that can drop everything, as a broken network does."""

import asyncio
import threading
from contextlib import suppress

from harness.ports import free_port


class Relay:
    """A connection that was open during a drop stays dead and open. No peer is ever told."""

    def __init__(self, target_port: int) -> None:
        self.port = free_port()
        self._target_port = target_port
        self._dropping = False
        self._drops = 0
        self._writers: list[asyncio.StreamWriter] = []
        self._ready = threading.Event()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)
        self._thread.start()
        self._ready.wait()

    def drop(self) -> None:
        self._dropping = True
        self._drops += 1

    def restore(self) -> None:
        self._dropping = False

    def switch_to(self, port: int) -> None:
        """Sends new connections to another server, as a failover does."""
        self._target_port = port

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._relay, "127.0.0.1", self.port)
        self._ready.set()
        await asyncio.to_thread(self._stopped.wait)
        server.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.append(writer)
        if self._dropping:
            return
        drops = self._drops
        with suppress(OSError, asyncio.CancelledError):
            answers, onward = await asyncio.open_connection("127.0.0.1", self._target_port)
            self._writers.append(onward)
            await asyncio.gather(
                self._copy(reader, onward, drops), self._copy(answers, writer, drops)
            )

    async def _copy(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, drops: int
    ) -> None:
        with suppress(OSError):
            while (data := await reader.read(1 << 16)) and drops == self._drops:
                writer.write(data)
                await writer.drain()
        if drops == self._drops:
            writer.close()
