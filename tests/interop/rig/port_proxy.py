"""Publishes ports as Docker's proxy does. Each argument is `HOST:PORT:HOST:PORT`, from and to."""

import asyncio
import sys
from contextlib import suppress


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
    sink.close()


async def publish(host: str, port: str, target_host: str, target_port: str) -> asyncio.Server:
    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        target_reader, target_writer = await asyncio.open_connection(target_host, target_port)
        await asyncio.gather(copy(reader, target_writer), copy(target_reader, writer))

    return await asyncio.start_server(relay, host, port)


async def main() -> None:
    servers = [await publish(*mapping.split(":")) for mapping in sys.argv[1:]]
    print("ready", flush=True)
    await asyncio.gather(*(server.serve_forever() for server in servers))


if __name__ == "__main__":
    asyncio.run(main())
