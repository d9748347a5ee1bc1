"""Usage: sdk_client.py HOTCELL ARGUMENTS..., in the workspace that sdk.rs has made."""

import asyncio
import base64
import logging
import os
import sys
from pathlib import Path

from acp import PROTOCOL_VERSION, spawn_agent_process
from acp.schema import (
    AllowedOutcome,
    ImageContentBlock,
    RequestPermissionResponse,
    ResourceContentBlock,
    TextContentBlock,
)


class Editor(logging.Handler):
    """The SDK only logs an update that breaks the schema, so this also hears its errors."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.errors = []
        self.updates = []
        self.is_thinking = asyncio.Event()

    def emit(self, record):
        self.errors.append(self.format(record))

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)
        if "Thinking" in self.text("agent_message_chunk"):
            self.is_thinking.set()

    async def request_permission(self, session_id, tool_call, options, **_):
        kind = "allow_once" if "+accepted" in tool_call.content[0].content.text else "reject_once"
        chosen = next(option.option_id for option in options if option.kind == kind)
        outcome = AllowedOutcome(outcome="selected", option_id=chosen)
        return RequestPermissionResponse(outcome=outcome)

    def of_kind(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind):
        return "".join(update.content.text for update in self.of_kind(kind))


def words(text):
    return TextContentBlock(type="text", text=text)


async def work(agent, editor):
    session = (await agent.new_session(cwd=os.getcwd(), mcp_servers=[])).session_id
    uri = Path("a.txt").resolve().as_uri()
    picture = base64.b64encode(Path("a.png").read_bytes()).decode()
    prompt = [
        words("Edit it"),
        ResourceContentBlock(type="resource_link", name="a.txt", uri=uri),
        ImageContentBlock(type="image", data=picture, mime_type="image/png"),
    ]
    assert (await agent.prompt(session_id=session, prompt=prompt)).stop_reason == "end_turn"
    assert Path("AGENTS.md").exists() and not Path("CLAUDE.md").exists()

    slow = asyncio.create_task(agent.prompt(session_id=session, prompt=[words("Think")]))
    await editor.is_thinking.wait()
    await agent.cancel(session_id=session)
    assert (await slow).stop_reason == "cancelled"

    diff = editor.of_kind("tool_call_update")[0].content[0]
    assert (diff.old_text, diff.new_text) == ("old\n", "new\n"), diff
    assert "Done." in editor.text("agent_message_chunk")
    commands = editor.of_kind("available_commands_update")[0].available_commands
    assert "undo" in [command.name for command in commands]


async def come_back(agent, editor):
    session = (await agent.list_sessions(cwd=os.getcwd())).sessions[0].session_id
    await agent.load_session(cwd=os.getcwd(), session_id=session, mcp_servers=[])
    await agent.prompt(session_id=session, prompt=[words("/undo")])
    await agent.close_session(session_id=session)
    assert editor.text("user_message_chunk") == "Edit itThink"
    assert Path("a.txt").read_text() == "old\n" and not Path("AGENTS.md").exists()


async def main(*command):
    for steps in [work, come_back]:
        editor = Editor()
        logging.getLogger().addHandler(editor)
        async with spawn_agent_process(editor, *command, env=os.environ) as (agent, _process):
            offered = await agent.initialize(protocol_version=PROTOCOL_VERSION)
            assert offered.agent_capabilities.load_session
            await steps(agent, editor)
        assert not editor.errors, editor.errors
    print("all passed")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
