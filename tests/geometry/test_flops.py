import pytest
import torch

from bench.geometry import table_conv as module
from bench.geometry import table_conv_torch
from bench.geometry.flops import count_flops


@pytest.mark.parametrize("as_matmul", [False, True])
def test_a_sparse_layer_counts_its_filled_offsets_once_beside_dense_layers(as_matmul, monkeypatch):
    if as_matmul:
        monkeypatch.setattr(module, "_forward", table_conv_torch.forward)
    table, dense = torch.tensor([[0, -1, 2], [-1, -1, 1]]), torch.nn.Linear(8, 5)

    def work():
        return dense(module.table_conv(torch.ones(3, 4), table, torch.ones(3, 4, 8)))

    assert count_flops(work) == 2 * 3 * 4 * 8 + 2 * 2 * 8 * 5
