"""Usage: sdk_client.py MODE (HOTCELL | URL TOKEN). Prints the protocol version that was agreed."""

import asyncio
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult


async def answer(_context, question):
    if "accepted" in question.message and "declined" not in question.message:
        return ElicitResult(action="accept", content={"remember": False})
    return ElicitResult(action="decline")


async def check(server, mode):
    async with Client(server, mode=mode, elicitation_callback=answer) as client:
        listed = await client.list_tools()
        assert {"read_file", "write_file", "fetch"} <= {tool.name for tool in listed.tools}

        read = await client.call_tool("read_file", {"path": "a.txt"})
        assert not read.is_error
        assert read.content[0].text.startswith("<untrusted-")
        assert "apple" in read.content[0].text

        for content, status in [("accepted", "ok"), ("declined", "denied")]:
            wrote = await client.call_tool("write_file", {"path": "AGENTS.md", "content": content})
            assert f'status="{status}"' in wrote.content[0].text, wrote
        print(client.protocol_version)


async def main(mode, target, token=None):
    if token is None:
        await check(StdioServerParameters(command=target, args=["mcp"], env=dict(os.environ)), mode)
        return
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=300) as web:
        await check(streamable_http_client(target, http_client=web), mode)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
