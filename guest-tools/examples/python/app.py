"""Calls a web API with a token that it never sees: GITHUB_TOKEN holds only a placeholder."""

import json
import os
import re

import wasi_http
from componentize_py_types import Err
from wit_world import Issue, State


class WitWorld:
    def github_issues(self, repository: str, state: State | None) -> list[Issue]:
        if not re.fullmatch(r"[\w-]+/(?!\.\.?$)[\w.-]+", repository, re.ASCII):
            raise Err("the repository must be written as owner/name")
        # Read here, not at the top of the file, which runs once while the tool is built.
        token = os.environ.get("GITHUB_TOKEN")
        if not token:
            raise Err("GITHUB_TOKEN is not granted: --secret GITHUB_TOKEN@api.github.com")
        api = os.environ.get("GITHUB_API_URL", "https://api.github.com")
        wanted = (state or State.OPEN).name.lower()
        try:
            response = wasi_http.request(
                "GET",
                f"{api}/repos/{repository}/issues?state={wanted}&per_page=100",
                {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"},
            )
        except OSError as error:
            raise Err(str(error)) from error
        if response.status != 200:
            detail = response.body[:200].decode(errors="replace")
            raise Err(f"GitHub answered HTTP {response.status}: {detail}")
        return [
            Issue(
                number=item["number"],
                title=item["title"],
                labels=[label["name"] for label in item["labels"]],
                url=item["html_url"],
            )
            for item in json.loads(response.body)
            # GitHub lists pull requests among the issues.
            if "pull_request" not in item
        ]
