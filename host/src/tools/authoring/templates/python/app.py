"""The functions that wit/world.wit exports. Import at the top: no module can be loaded later."""

import wasi_http
from componentize_py_types import Err


class WitWorld:
    def greet(self, name: str) -> str:
        if not name:
            raise Err("the name is empty")
        return f"Hello, {name}!"

    def download(self, url: str) -> str:
        try:
            response = wasi_http.request("GET", url)
        except OSError as error:
            raise Err(str(error)) from error
        if response.status != 200:
            raise Err(f"HTTP {response.status}")
        return response.body.decode(errors="replace")
