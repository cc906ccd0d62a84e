import numba
import pytest
import torch

from bench.geometry import references
from bench.geometry.table_conv import table_conv
from tests.geometry.inputs import layer, with_gradients


@pytest.mark.parametrize(
    "shape",
    [
        (300, 450, 9, 7, 32, 0),
        (130, 70, 3, 70, 83, 0.5),
        (40, 5, 60, 16, 3, 0.95),
        (5, 2100, 2, 1, 1, 0.1),
        (0, 4, 9, 8, 8, 1),
        (6, 0, 9, 8, 8, 0),
        (6, 6, 9, 0, 8, 0),
    ],
    ids=[
        "tangent",
        "odd widths",
        "mostly empty",
        "many repeats",
        "no input",
        "no output",
        "no channels",
    ],
)
def test_values_and_gradients_match_gather_then_multiply(shape, device):
    features, table, weight, upstream = layer(*shape, device)
    found = with_gradients(table_conv, features, table, weight, upstream)
    expected = with_gradients(
        references.table_conv, features.double(), table, weight.double(), upstream.double()
    )
    for ours, plain in zip(found, expected, strict=True):
        torch.testing.assert_close(ours.double(), plain, rtol=1e-5, atol=2e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_multiplies_in_half_precision(dtype):
    inputs = layer(3000, 4500, 9, 32, 64, 0.1, "cuda")
    with torch.autocast("cuda", dtype):
        found = with_gradients(table_conv, *inputs)
    assert [part.dtype for part in found] == [dtype, torch.float32, torch.float32]
    for ours, plain in zip(found, with_gradients(references.table_conv, *inputs), strict=True):
        assert (ours - plain).norm() < 0.01 * plain.norm()


def test_the_cpu_result_does_not_depend_on_the_number_of_threads():
    inputs, threads = layer(900, 1100, 9, 20, 40, 0.2, "cpu"), numba.get_num_threads()
    several = with_gradients(table_conv, *inputs)
    numba.set_num_threads(1)
    try:
        assert all(map(torch.equal, with_gradients(table_conv, *inputs), several, strict=True))
    finally:
        numba.set_num_threads(threads)


def test_a_table_or_weight_that_does_not_fit_is_refused():
    features, table, weight, _ = layer(10, 10, 9, 4, 4, 0, "cpu")
    with pytest.raises(IndexError, match="past the 5 rows"):
        table_conv(features[:5], table, weight)
    with pytest.raises(ValueError, match="kernel volume of 9"):
        table_conv(features, table, weight[:8])
