"""Runs ten one-tool tasks on a model, each in a fresh copy of examples/workspace.

Usage: python3 tests/models/ten_tasks.py HOTCELL [MODEL]

A task is right when a tool call succeeded and the answer, or the changed file, holds what is
expected and nothing that is ruled out. The tasks and their answers are model-labelled.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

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


def attempt(hotcell: str, model: str, task: Task) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(shutil.copytree(WORKSPACE, Path(folder) / "workspace"))
        command = [hotcell, "-C", str(workspace), "run", task.question, "--json"]
        ran = subprocess.run(
            [*command, "--model", model, "--max-steps", "4"],
            env={**os.environ, "HOTCELL_LEARN": "0"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            check=False,
        )
        events = [json.loads(line) for line in ran.stdout.splitlines()]
        for event in events:
            if event["type"] == "tool_call":
                print("   call:", event["tool"], json.dumps(event["arguments"]))
        if ran.returncode != 0:
            print("   exit status", ran.returncode)
            return False
        text = events[-1]["answer"]
        print("   answer:", json.dumps(text))
        if task.file:
            changed = workspace / task.file
            text = changed.read_text() if changed.exists() else ""
    text = text.lower()
    return (
        any(event["type"] == "tool_result" and event["status"] == "ok" for event in events)
        and all(part in text for part in task.expected)
        and not (task.ruled_out and task.ruled_out in text)
    )


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    model = sys.argv[2] if len(sys.argv) == 3 else EMBEDDED_MODEL
    right = 0
    for task in TASKS:
        print(task.question, flush=True)
        started = time.monotonic()
        is_right = attempt(sys.argv[1], model, task)
        print(f"   {'right' if is_right else 'WRONG'} in {time.monotonic() - started:.0f} s")
        right += is_right
    print(f"{right} of {len(TASKS)} right")


if __name__ == "__main__":
    main()
