"""Images and kernels, rearranged so that a convolution becomes a matrix product.

Two neighbouring outputs of a 5-wide kernel come from one 6-wide patch. So two shifted copies of
the kernel, times the patches at stride 2, give both sides of every pooling window at once.

Images are (client, channel, row, column, sample). Patches copy fastest from their halves: padded,
and with even and odd columns apart, as (client, row, channel, half, column, sample).
"""

from collections.abc import Iterator
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from learning.engine.products import Call
from learning.shapes import KERNEL, Convolution

PATCH = KERNEL + 1


def new_halves(shape: Convolution, images: Tensor) -> Tensor:
    """Zeros, with room for these images."""
    rows, columns = shape.reach
    return images.new_zeros(len(images), rows, shape.inputs[0], 2, columns // 2, images.shape[-1])


def matching(shape: Convolution, halves: Tensor, images: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Views of the same pixels in both forms: those in even columns, then those in odd."""
    (rows, columns), margin = shape.reach, shape.padding
    for side in (0, 1):
        image = images[:, :, : rows - margin, side : columns - margin : 2].transpose(1, 2)
        half = halves.select(3, side).narrow(1, margin, image.shape[1])
        yield half.narrow(3, margin // 2, image.shape[3]), image


def strips(halves: Tensor) -> Tensor:
    """A view of each row's patches: (client, row, channel, half, pair, patch and sample)."""
    columns, samples = halves.shape[4:]
    return halves.flatten(4).unfold(4, (columns - KERNEL // 2) * samples, samples)


class Shifts:
    """Copies of a layer's kernels, each at its place in a patch."""

    def __init__(self, places: Tensor, size: int, device: torch.device) -> None:
        """`places` holds an index into the kernels, or their `size` where a copy has a zero."""
        self.shape, copies = places.shape, int((places == 0).sum())
        order = places.flatten().argsort(stable=True)[: copies * size].view(size, copies).T
        self._places, self._order = places.flatten().to(device), order.flatten().to(device)

    def spread(self, kernels: Tensor, copies: Tensor) -> list[Call]:
        """The calls that fill `copies` from `kernels`."""
        padded = pad(kernels.flatten(1), (0, 1))
        return [
            partial(padded[:, :-1].view_as(kernels).copy_, kernels),
            partial(torch.index_select, padded, 1, self._places, out=copies.flatten(1)),
        ]

    def fold(self, copies: Tensor, shape: torch.Size) -> tuple[Tensor, list[Call]]:
        """The transpose of `spread`: a buffer of the kernels' shape, and the calls that fill it."""
        ordered, kernels = copies.new_empty(len(copies), len(self._order)), copies.new_empty(shape)
        return kernels, [
            partial(torch.index_select, copies.flatten(1), 1, self._order, out=ordered),
            partial(torch.sum, ordered.view(len(copies), -1, *shape[1:]), 1, out=kernels),
        ]


@cache
def shifts(layer: Convolution, device: torch.device, *, down: bool) -> Shifts:
    """Shifted right, the copies are (row, place in a strip, shift and channel).

    Shifted down too, they are (both shifts and channel, row and place in a strip).
    """
    zero = layer.channels * layer.inputs[0] * KERNEL**2
    places = torch.arange(zero).view(layer.channels, -1, KERNEL, KERNEL).transpose(1, 2)
    places = torch.cat([pad(places, (step, 1 - step), value=zero) for step in (0, 1)])
    places = places.unfold(3, 2, 2).mT.flatten(2)
    if not down:
        return Shifts(places.movedim(0, 2), zero, device)
    places = torch.cat([pad(places, (0, 0, step, 1 - step), value=zero) for step in (0, 1)])
    return Shifts(places.flatten(1), zero, device)
