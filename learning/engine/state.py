"""A model with all that its training remembers, and the server's step from one to the next."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from learning.faults import calling, checked_vector, frozen
from learning.models import Layout, read_tensors
from learning.records import DivergedError
from learning.servers import ServerState, ServerStep
from learning.servers.plain import PlainStep

_VECTORS = "latest", "last_step", "mean_state"


@dataclass(frozen=True, eq=False)
class Weights:
    """A model, and the state of its training. Nothing ever writes to these tensors."""

    vector: Tensor
    """The parameters and buffers, end to end, of the model that is tested and sold."""
    latest: Tensor | None = None
    """The last round's model, where `vector` is a running average."""
    last_step: Tensor | None = None
    """The last change to the parameters, where attackers may use it."""
    server_steps: int = 0
    server_state: ServerState = field(default_factory=dict)
    client_states: Mapping[int, Tensor] = field(default_factory=dict)
    """Of the clients that have trained under a stateful algorithm."""
    mean_state: Tensor | None = None

    @property
    def start(self) -> Tensor:
        """The model that clients are sent."""
        return self.vector if self.latest is None else self.latest

    def stepped(self, server: ServerStep, layout: Layout, aggregate: Tensor) -> Weights:
        """After the server's step. Buffers follow no gradient, and just add the aggregate."""
        number, state, change = self.server_steps + 1, self.server_state, aggregate
        if type(server) is not PlainStep or server.rate != 1:
            update = layout.parameters(aggregate).cpu().numpy()
            with calling("server", server):
                step, state = server.step(frozen(update), _copied(state), number)
                step, state = checked_vector(step, len(update)), _copied(state)
            parameters = torch.from_numpy(step).to(aggregate.device)
            change = layout.assemble(parameters, layout.buffers(aggregate))
        latest = layout.round_counters(self.start + change)
        if not math.isfinite(latest.sum(dtype=torch.float64)):
            raise DivergedError("the model's weights are no longer finite")
        model = replace(self, vector=latest, server_steps=number, server_state=state)
        if not server.average:
            return model
        # Early rounds count equally, so the untrained first model has no part in the average.
        average = self.vector.lerp(latest, max(1 - server.average, 1 / number))
        return replace(model, vector=layout.round_counters(average), latest=latest)

    def save_state(self, path: Path) -> None:
        """Write all but `vector`, as safetensors."""
        tensors = {name: getattr(self, name) for name in _VECTORS}
        tensors |= {f"server/{name}": torch.from_numpy(a) for name, a in self.server_state.items()}
        tensors["server_steps"] = torch.tensor(self.server_steps)
        if self.client_states:
            tensors["clients"] = torch.tensor(list(self.client_states))
            tensors["client_states"] = torch.stack(list(self.client_states.values()))
        present = {name: value.cpu() for name, value in tensors.items() if value is not None}
        path.write_bytes(safetensors.torch.save(present))

    def with_state(self, path: Path) -> Weights:
        """This model, with what `save_state` wrote."""
        tensors, device = read_tensors(path), self.vector.device
        latest, last_step, mean_state = (
            tensors[name].to(device) if name in tensors else None for name in _VECTORS
        )
        server = {
            name.removeprefix("server/"): value.numpy()
            for name, value in tensors.items()
            if name.startswith("server/")
        }
        states = {}
        if "clients" in tensors:
            rows = (row.to(device, copy=True) for row in tensors["client_states"])
            states = dict(zip(tensors["clients"].tolist(), rows, strict=True))
        steps = int(tensors["server_steps"])
        return Weights(self.vector, latest, last_step, steps, server, states, mean_state)


def _copied(state: ServerState) -> ServerState:
    copies = {name: np.array(value, order="C") for name, value in state.items()}
    if any(value.dtype.kind not in "bif" for value in copies.values()):
        raise ValueError("its state must hold only arrays of numbers")
    return copies
