"""Keeps a visitor to the page's own controls."""

import json
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_CONTROL_TARGETS = ("solara.control", "jupyter.widget.control")
_POLICY_VIOLATION = 1008


class Guard:
    """Refuses other sites' pages, and the widget messages that make Python load things."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self.app, self.local = app, is_loopback(host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def vetted() -> Message:
            message = await receive()
            if message["type"] == "websocket.receive" and not harmless(message.get("text")):
                return {"type": "websocket.disconnect", "code": _POLICY_VIOLATION}
            return message

        if scope["type"] == "lifespan" or self._addressed_to_us(Headers(scope=scope)):
            await self.app(scope, vetted, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
        else:
            await PlainTextResponse("Open the address that flabm printed.", 403)(
                scope, receive, send
            )

    def _addressed_to_us(self, headers: Headers) -> bool:
        # Any site can open a socket to localhost, or point a name of its own at it.
        host = headers.get("host", "")
        try:
            same_site = urlsplit(headers.get("origin", f"//{host}")).netloc == host
            return same_site and (not self.local or is_loopback(urlsplit(f"//{host}").hostname))
        except ValueError:
            return False


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def harmless(text: str | None) -> bool:
    """Whether a message from the browser is of a form that the page itself sends.

    ipyvue answers others by importing any module that they name, and calling into it.
    """
    try:
        message: Any = json.loads(text or "")
        kind, content = message["header"]["msg_type"], message["content"]
        if kind == "comm_open":
            return content["target_name"] in _CONTROL_TARGETS
        if kind == "comm_msg" and content["data"].get("method") == "custom":
            return bool(content["data"]["content"].keys() <= {"event", "data"})
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        return False
    return True
