#!/usr/bin/env python3
"""Compares read_file's text of each PDF in a folder with pdftotext's.

Usage: benches/pdf_agreement.py HOTCELL FOLDER

The agreement is twice the words that both texts have, over the words of both, in any order.
"""

import json
import re
import statistics
import subprocess
import sys
import unicodedata
from collections import Counter
from pathlib import Path


def read(hotcell: Path, file: Path) -> str:
    """Every page, less hotcell's own marks, or its reason for giving none."""
    text, offset = "", "1"
    while offset:
        command = [
            str(hotcell),
            "call",
            "read_file",
            json.dumps({"path": file.name, "offset": offset}),
            "--json",
        ]
        page = json.loads(
            subprocess.run(command, cwd=file.parent, capture_output=True, check=False).stdout
        )["output"]
        note = re.search(r"\[Lines .* Go on with offset=(\d+)\.\]\n$", page)
        text, offset = text + page[: note.start() if note else None], note[1] if note else ""
    return re.sub(r"(?m)^\[Page \d+ of .*\]$|<br>", " ", text)


def words(text: str) -> Counter[str]:
    """pdftotext joins a word that a hyphen parts at the end of a line, so this does too."""
    return Counter(re.findall(r"\w+", unicodedata.normalize("NFKC", text).replace("-\n", "")))


def main(hotcell: Path, folder: Path) -> None:
    scores = []
    for file in sorted(folder.glob("*.pdf")):
        theirs = words(
            subprocess.run(
                ["pdftotext", file, "-"], capture_output=True, check=False
            ).stdout.decode(errors="replace")
        )
        if theirs:
            ours = words(read(hotcell, file))
            scores.append(2 * (ours & theirs).total() / (ours + theirs).total())
            print(f"{scores[-1]:.3f} {file.name}")
    good = sum(score >= 0.95 for score in scores)
    print(
        f"{len(scores)} with text: median {statistics.median(scores):.3f}, mean {statistics.mean(scores):.3f}, {good} at 0.95 or more"
    )


main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
