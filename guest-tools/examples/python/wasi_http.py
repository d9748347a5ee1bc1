"""HTTP through the host. urllib and requests need sockets, which a tool does not have."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, streams, types

WRITE_BYTES = 4096
READ_BYTES = 65536


@dataclass
class Response:
    status: int
    body: bytes


def request(
    method: str, url: str, headers: dict[str, str] | None = None, body: bytes = b""
) -> Response:
    """Send one request, or raise OSError. Redirects are not followed."""
    try:
        return _send(_prepare(method, url, headers or {}), body)
    except Err as error:
        raise OSError(f"{method} {url} failed: {error.value or 'it is malformed'}") from None
    except ValueError as error:
        raise OSError(f"{method} {url} failed: {error}") from None


def _prepare(method: str, url: str, headers: dict[str, str]) -> types.OutgoingRequest:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ValueError("not an http or https URL")
    fields = types.Fields.from_list([(name, value.encode()) for name, value in headers.items()])
    outgoing = types.OutgoingRequest(fields)
    outgoing.set_method(types.Method_Other(method))
    outgoing.set_scheme(types.Scheme_Https() if parts.scheme == "https" else types.Scheme_Http())
    outgoing.set_authority(parts.netloc)
    outgoing.set_path_with_query((parts.path or "/") + (f"?{parts.query}" if parts.query else ""))
    return outgoing


def _send(outgoing: types.OutgoingRequest, content: bytes) -> Response:
    body = outgoing.body()
    with outgoing_handler.handle(outgoing, None) as pending:
        with body.write() as stream:
            for start in range(0, len(content), WRITE_BYTES):
                stream.blocking_write_and_flush(content[start : start + WRITE_BYTES])
        types.OutgoingBody.finish(body, None)
        with pending.subscribe() as ready:
            ready.block()
        match pending.get():
            case Ok(Ok(response)):
                return Response(response.status(), _read(response))
            case Ok(Err(code)):
                raise Err(code)
            case _:
                raise Err("no reply came")


def _read(response: types.IncomingResponse) -> bytes:
    content = bytearray()
    with response.consume() as body, body.stream() as stream:
        try:
            while True:
                content += stream.blocking_read(READ_BYTES)
        except Err as error:
            if not isinstance(error.value, streams.StreamError_Closed):
                raise
    return bytes(content)
