"""Flower's nodes, known as devices. Nothing that one sends is trusted, or can raise an error."""

import hmac
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from flwr.app import Message
from flwr.serverapp import Grid
from pydantic import ValidationError

from scenarios.deployment.messages import ACTION, Reply
from scenarios.terminal import printable

LOG = logging.getLogger("flwr")
POLL_SECONDS = 0.15
"""Between looks for replies, for each that is awaited: every look is a request to the SuperLink."""
_LONGEST_POLL = 3.0
_PATIENCE = 1.0
"""The seconds for which one reply's download may hold up the others."""
_GRACE = 10.0
"""Flower discards a reply when its message expires, so messages outlive the wait for them."""


class Nodes:
    """Node ids are random, and change when a node returns. A device shows its own id and key."""

    def __init__(self, keys: Mapping[str, str]) -> None:
        self.ids, self._keys = list(keys), [key.encode() for key in keys.values()]
        self._places = {name: place for place, name in enumerate(keys)}
        self.devices: dict[int, int] = {}
        """Each known node's device, by its place in `ids`."""

    @property
    def addresses(self) -> dict[int, int]:
        return {device: node for node, device in self.devices.items()}

    def wait(self, grid: Grid, timeout: float) -> None:
        """Until as many nodes are connected as there are devices, or the time is up."""
        end = time.monotonic() + timeout
        while len(list(grid.get_node_ids())) < len(self.ids) and time.monotonic() < end:
            time.sleep(min(1, timeout))

    def exchange(
        self, grid: Grid, messages: Sequence[Message], timeout: float
    ) -> Iterator[Message]:
        """Each reply as it comes. `Grid.send_and_receive` would hold all back until the last."""
        if not messages:
            return
        for message in messages:
            message.metadata.ttl = timeout + _GRACE
        end, nodes = time.monotonic() + timeout, [each.metadata.dst_node_id for each in messages]
        sent = zip(grid.push_messages(messages), nodes, strict=False)
        awaited = {name: node for name, node in sent if name}
        fetches: dict[str, Future[list[Message]]] = {}
        while True:
            began = time.monotonic()
            for name, node in list(awaited.items()):
                if name not in fetches:
                    fetches[name] = _fetch(grid, name)
                if not fetches[name].done():
                    continue
                try:
                    replies = fetches.pop(name).result()
                except Exception as error:
                    self._give_up(grid, node, f"its reply cannot be fetched: {error!r}")
                    del awaited[name]
                    continue
                for reply in replies[:1]:
                    del awaited[name]
                    if reply.has_error():
                        self.distrust(node, f"it failed: {reply.error.reason}")
                    if reply.metadata.src_node_id == node:
                        yield reply
            if began >= end or not awaited:
                break
            now = time.monotonic()
            pause = max(POLL_SECONDS * len(awaited), 3 * (now - began))
            time.sleep(max(min(pause, _LONGEST_POLL, end - now), 0))
        for node in awaited.values():
            self._give_up(grid, node, f"it did not answer within {timeout:g} seconds")

    def read(self, message: Message, *, meeting: bool = False) -> tuple[int, Reply] | None:
        """The device and its reply, if both are sound. Only a `meeting` changes its node."""
        node = message.metadata.src_node_id
        if message.has_error():
            return None
        try:
            reply = Reply.model_validate_json(message.content[ACTION]["json"])
        except ValidationError as error:
            first = error.errors()[0]
            self.distrust(node, f"{'.'.join(map(str, first['loc'])) or 'reply'}: {first['msg']}")
            return None
        except KeyError:
            self.distrust(node, "its app does not call `take_part`")
            return None
        device = self._places.get(reply.device)
        if device is None or not hmac.compare_digest(reply.key.encode(), self._keys[device]):
            self.distrust(node, f"it has no key to be device {reply.device!r}")
            return None
        if meeting:
            self.devices = {n: d for n, d in self.devices.items() if d != device} | {node: device}
        return (device, reply) if self.devices.get(node) == device else None

    def distrust(self, node: int, why: str) -> None:
        name = f"device {self.ids[self.devices[node]]}" if node in self.devices else f"node {node}"
        LOG.warning("Passed over %s: %s", name, printable(why[:300]))

    def _give_up(self, grid: Grid, node: int, why: str) -> None:
        """Unless the fault is the server's, which must not close a round at the nodes' expense."""
        grid.get_node_ids()  # It raises if the run was stopped, and waits if the SuperLink is gone.
        self.distrust(node, why)


def _fetch(grid: Grid, name: str) -> Future[list[Message]]:
    """The reply to one message, if it has come.

    One at a time, as a reply that Flower cannot decode takes the rest of its batch with it. In a
    thread, as Flower waits for minutes if a node died in the middle of its upload.
    """
    pool = ThreadPoolExecutor(1)
    replies = pool.submit(lambda: list(grid.pull_messages([name])))
    pool.shutdown(wait=False)
    wait([replies], _PATIENCE)
    return replies
