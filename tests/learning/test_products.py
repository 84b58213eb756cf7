"""Each library's products are those of float64, in any layout and whether or not they are tiled."""

import warnings

import pytest
import torch
from threadpoolctl import ThreadpoolController

from learning.engine.products import add_product, lower_product, product
from learning.engine.runtime import computing

LAYOUTS = {
    "rows": lambda stack: stack,
    "columns": lambda stack: stack.mT.contiguous().mT,
    "shared": lambda stack: stack[:1].expand_as(stack),
    "spaced": lambda stack: stack.repeat_interleave(2, 2)[:, :, ::2],
}


@pytest.mark.parametrize(
    ("count", "rows", "inner", "columns"),
    [(2, 200, 40, 10), (3, 251, 33, 10), (1, 7, 64, 1000), (2, 60, 17, 70), (2, 1, 1, 1)],
)
@pytest.mark.usefixtures("library")
def test_products_and_sums(count, rows, inner, columns):
    generator = torch.Generator().manual_seed(0)
    shapes = (rows, inner), (inner, columns), (rows, columns)
    first, second, start = (torch.randn(count, *shape, generator=generator) for shape in shapes)
    for left in (lay(first) for lay in LAYOUTS.values()):
        for right in (lay(second) for lay in LAYOUTS.values()):
            expected = (left.double() @ right.double()).float()
            torch.testing.assert_close(product(left, right), expected, atol=2e-5, rtol=0)
            for total in start.clone(), LAYOUTS["columns"](start.clone()):
                add_product(total, left, right, -0.5)
                torch.testing.assert_close(total, start - expected / 2, atol=2e-5, rtol=0)


@pytest.mark.parametrize(("blocks", "block"), [(0, 5), (1, 5), (11, 5), (4, 32)])
@pytest.mark.usefixtures("library")
def test_the_lower_blocks(blocks, block):
    left, right = torch.randn(2, 3, blocks * block, 40, generator=torch.Generator().manual_seed(0))
    places = torch.arange(blocks * block) // block
    lower, expected = places[:, None] >= places, (left.double() @ right.double().mT).float()
    found = lower_product(left, right.mT, block)
    torch.testing.assert_close(found[:, lower], expected[:, lower], atol=2e-5, rtol=0)


@pytest.mark.usefixtures("library")
def test_overflow_is_silent_on_every_thread():
    huge = torch.full((2, 30, 30), 1e30)
    torch.set_num_threads(3)
    with warnings.catch_warnings(action="error"), computing(huge.device) as pool:
        assert all(each.isinf().all() for each in pool.map(lambda _: product(huge, huge), range(9)))


def test_openblas_gets_its_threads_back(monkeypatch):
    controller = ThreadpoolController().select(internal_api="openblas")
    if not (libraries := controller.lib_controllers):
        pytest.skip("needs OpenBLAS")
    monkeypatch.setattr("learning.engine.openblas._LIBRARIES", libraries)
    with controller.limit(limits=2):
        with computing(torch.device("cpu")):
            assert {library.num_threads for library in libraries} == {1}
        assert {library.num_threads for library in libraries} == {2}
