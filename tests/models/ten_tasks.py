"""Runs ten one-tool tasks on a model, each in a new conversation on examples/workspace.

Usage: python3 tests/models/ten_tasks.py HOTCELL [MODEL]

They share one chat, so that a local model is loaded, and reads its system prompt, only once.
A task is right when a tool call succeeded and the answer, or the changed file, holds what is
expected and nothing that is ruled out. The tasks and their answers are model-labelled.
"""

import json
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EMBEDDED_MODEL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
WORKSPACE = Path(__file__).parents[2] / "examples" / "workspace"


@dataclass(frozen=True)
class Task:
    question: str
    expected: tuple[str, ...]
    ruled_out: str | None = None
    # Where to look, in place of the answer.
    file: str | None = None


TASKS = [
    Task("According to hours.txt, on which day is the bakery closed?", ("monday",), "tuesday"),
    Task("What does a cinnamon bun cost? Look in prices.csv.", ("3.20",), "4.80"),
    Task("Read recipes/rye-loaf.md and tell me how long to bake it.", ("55",)),
    Task("What is the delivery day in suppliers/flour.txt?", ("thursday",)),
    Task("Which files are in the recipes folder?", ("rye-loaf", "lemon-tart")),
    Task("List the files in this folder.", ("hours.txt", "prices.csv", "todo.md")),
    Task("Search the files for the word caraway. Which file has it?", ("rye-loaf",)),
    Task("Find the file that mentions Northfield.", ("flour.txt",)),
    Task(
        "Create sign.txt with the text Back in five minutes",
        ("back in five minutes",),
        file="sign.txt",
    ),
    Task("In todo.md, replace green with blue.", ("mixer", "door blue"), "green", "todo.md"),
]


class Chat:
    """hotcell at a terminal, with a home of its own and the user's cache."""

    def __init__(self, hotcell: str, model: str, home: Path, workspace: Path) -> None:
        self.data = home / "data"
        self.data.mkdir(parents=True)
        (self.data / "welcomed").touch()
        # A server on a slow CPU is silent while it reads the system prompt.
        (home / "config.toml").write_text("[model]\nidle_timeout_seconds = 3600\n")
        self.terminal, other_end = pty.openpty()
        own = {"HOTCELL_HOME": str(home), "HOTCELL_LEARN": "0", "TERM": "xterm"}
        self.process = subprocess.Popen(
            [hotcell, "-C", str(workspace), "--model", model, "--max-steps", "4"],
            env={"HOTCELL_CACHE": str(Path.home() / ".cache/hotcell"), **os.environ, **own},
            stdin=other_end,
            stdout=other_end,
            stderr=other_end,
            start_new_session=True,
        )
        os.close(other_end)
        self.wait_for_prompt()

    def wait_for_prompt(self) -> None:
        """Waits until the line editor draws its prompt, and says no to every question."""
        shown = b""
        while b"\x1b[?2004h\x1b[?2026h" not in shown:
            shown += os.read(self.terminal, 4096)
            if shown.endswith(" › ".encode()):
                os.write(self.terminal, b"\x1b")

    def ask(self, question: str) -> list[dict[str, Any]]:
        """Gives the records of a new conversation."""
        for line in ["/new", question]:
            os.write(self.terminal, f"{line}\r".encode())
            self.wait_for_prompt()
        log = max(self.data.glob("**/conversations/*.jsonl"), key=os.path.getmtime)
        return [json.loads(line) for line in log.read_text().splitlines()[1:]]


def attempt(chat: Chat, workspace: Path, task: Task) -> bool:
    for path in workspace.rglob("*"):
        if path.is_file():
            path.unlink()
    shutil.copytree(WORKSPACE, workspace, dirs_exist_ok=True)
    records = chat.ask(task.question)
    calls = [record for record in records if record["type"] == "call"]
    replies = [record["reply"]["text"] for record in records if record["type"] == "reply"]
    for call in calls:
        print("   call:", call["tool"], call["arguments"], call["status"])
    text = replies[-1] if replies else ""
    print("   answer:", json.dumps(text))
    if task.file:
        changed = workspace / task.file
        text = changed.read_text() if changed.exists() else ""
    text = text.lower()
    return (
        records[-1].get("end") == "done"
        and any(call["status"] == "ok" for call in calls)
        and all(part in text for part in task.expected)
        and not (task.ruled_out and task.ruled_out in text)
    )


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    model = sys.argv[2] if len(sys.argv) == 3 else EMBEDDED_MODEL
    right = 0
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(shutil.copytree(WORKSPACE, Path(folder) / "workspace"))
        chat = Chat(sys.argv[1], model, Path(folder) / "home", workspace)
        try:
            for task in TASKS:
                print(task.question, flush=True)
                started = time.monotonic()
                is_right = attempt(chat, workspace, task)
                print(f"   {'right' if is_right else 'WRONG'}, {time.monotonic() - started:.0f} s")
                right += is_right
        finally:
            chat.process.kill()
    print(f"{right} of {len(TASKS)} right")


if __name__ == "__main__":
    main()
