import enum
import itertools
import json
import textwrap
from dataclasses import asdict, dataclass
from operator import attrgetter


class Kind(enum.Enum):
    LOGIN = "login"
    LOGOUT = "logout"
    EXPORT = "export"


@dataclass(frozen=True)
class Event:
    at: str
    user: int
    kind: str
    ms: int


events = sorted((Event(**json.loads(line)) for line in open("data/events.jsonl")), key=attrgetter("kind"))
report = open("report.txt", "w")
for kind, group in itertools.groupby(events, attrgetter("kind")):
    match list(group):
        case [only]:
            print(Kind(kind), textwrap.shorten(str(asdict(only)), 45), file=report)
        case many:
            print(Kind(kind), len(many), "times", file=report)
