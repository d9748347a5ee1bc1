#!/usr/bin/env python3
"""Counts how often the fact that answers a question is among those that hotcell recalls.

Usage: benches/recall_quality.py HOTCELL MODEL tuning|reported [LOCOMO]

MODEL is a value for learning.embedding_model. Every third row of recall_questions.tsv is for tuning.
LOCOMO is data/locomo10.json of github.com/snap-research/LoCoMo: its first two conversations are for
tuning, and the next two are reported. Their observations are the facts, and one answers a question
if it cites the same turn.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

LANGUAGES = ["English", "German", "Korean"]
WAYS = ["words", "meaning", "both"]
UNANSWERABLE = 5


@dataclass
class Store:
    name: str
    facts: list[str]
    answers: dict[str, set[str]]
    unrelated: list[str]


def labelled(is_tuning: bool) -> list[Store]:
    lines = Path(__file__).with_name("recall_questions.tsv").read_text().splitlines()[1:]
    rows = [line.split("\t") for line in lines]
    chosen = [row for number, row in enumerate(rows) if (number % 3 == 0) == is_tuning]
    return [
        Store(
            name,
            [row[2 * at] for row in rows if row[0]],
            {row[2 * at + 1]: {row[2 * at]} for row in chosen if row[0]},
            [row[2 * at + 1] for row in chosen if not row[0]],
        )
        for at, name in enumerate(LANGUAGES)
    ]


def locomo(file: Path, is_tuning: bool, unrelated: list[str]) -> list[Store]:
    stores = []
    for conversation in json.loads(file.read_text())[slice(0, 2) if is_tuning else slice(2, 4)]:
        turns = {
            text.strip(): set([cited] if isinstance(cited, str) else cited)
            for session in conversation["observation"].values()
            for observations in session.values()
            for text, cited in observations
        }
        answers = {
            asked["question"].strip(): {
                text for text in turns if turns[text] & set(asked["evidence"])
            }
            for asked in conversation["qa"]
            if asked["category"] != UNANSWERABLE
        }
        answerable = {question: facts for question, facts in answers.items() if facts}
        stores.append(Store("LoCoMo", list(turns), answerable, unrelated))
    return stores


def measure(hotcell: Path, model: str, store: Store) -> Counter[str]:
    with tempfile.TemporaryDirectory() as home:
        cache = os.environ.get("HOTCELL_CACHE", Path("target/tmp/cache").resolve())
        environment = {**os.environ, "HOTCELL_HOME": home, "HOTCELL_CACHE": str(cache)}

        def run(command: str, lines: list[str]) -> str:
            words = [str(hotcell), *command.split()]
            return subprocess.check_output(
                words, input="\n".join(lines), text=True, env=environment
            )

        Path(home, "config.toml").write_text(f"[learning]\nembedding_model = {json.dumps(model)}\n")
        run("setup recall", [])
        run("memory add -", store.facts)
        run("memory embed", [])
        counts = Counter(questions=len(store.answers), unrelated=len(store.unrelated))
        for way in WAYS:
            reports = run(f"memory recall - --json --by {way}", [*store.answers, *store.unrelated])
            found = [
                {entry["text"] for entry in json.loads(line)["entries"]}
                for line in reports.splitlines()
            ]
            counts[way] = sum(
                bool(facts & texts) for facts, texts in zip(store.answers.values(), found)
            )
            counts[f"stray {way}"] = sum(map(bool, found[len(store.answers) :]))
        return counts


def main(hotcell: str, model: str, part: str, public: str | None = None) -> None:
    is_tuning = {"tuning": True, "reported": False}[part]
    stores = labelled(is_tuning)
    if public:
        stores += locomo(Path(public), is_tuning, stores[0].unrelated)
    totals: dict[str, Counter[str]] = {}
    for store in stores:
        totals.setdefault(store.name, Counter()).update(
            measure(Path(hotcell).resolve(), model, store)
        )
    totals["All"] = sum(totals.values(), Counter())
    print(
        "| set | questions | words | meaning | both | unrelated messages that recall: words, both |"
    )
    for name, counts in totals.items():
        shares = " | ".join(f"{counts[way] / counts['questions']:.0%}" for way in WAYS)
        strays = f"{counts['stray words']}, {counts['stray both']} of {counts['unrelated']}"
        print(f"| {name} | {counts['questions']} | {shares} | {strays} |")


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(*sys.argv[1:])
