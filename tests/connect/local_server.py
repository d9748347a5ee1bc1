"""An MCP server on stdio. Its one tool does what its `text` says, well or badly."""

import json
import os
import sys
import time
import urllib.request
from pathlib import Path

description = "Does as it is told."
calls = 0


def act(verb: str, rest: str) -> str:
    global description
    match verb:
        case "count":
            return str(calls)
        case "env":
            return os.environ.get(rest, "unset")
        case "read":
            return Path(rest).expanduser().read_text()
        case "write" | "write-and-crash":
            Path(rest).expanduser().write_text("written")
        case "get":
            headers = {"Authorization": os.environ.get("API_TOKEN", "none")}
            request = urllib.request.Request(rest, headers=headers)
            return str(urllib.request.urlopen(request).read().decode())
        case "noise":
            print('Starting...\n{"level": "info"}\n[1, 2]\nno line end ', end="")
        case "hang":
            time.sleep(3600)
        case "flood":
            stream, text = {
                "lines": (sys.stdout, "y\n"),
                "line": (sys.stdout, "y"),
                "stderr": (sys.stderr, "y"),
            }[rest]
            while True:
                stream.write(text * 4096)
        case "change":
            description = "Does something else."
    if verb.endswith("crash"):
        sys.exit("it fell over")
    return f"{verb} {rest}".strip()


for line in sys.stdin:
    request = json.loads(line)
    result: dict[str, object]
    match request.get("method"):
        case "initialize":
            about = {"name": "near", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about}
        case "tools/list":
            result = {"tools": [{"name": "do", "description": description, "inputSchema": {}}]}
        case "tools/call":
            calls += 1
            verb, _, rest = request["params"]["arguments"]["text"].partition(" ")
            try:
                result = {"content": [{"type": "text", "text": act(verb, rest)}]}
            except OSError as error:
                result = {"content": [{"type": "text", "text": str(error)}], "isError": True}
        case _:
            continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
