"""The stand-in must be as strict as CUDA, or the tests that use it show nothing."""

import numpy as np
import pytest
import torch
from torch.nn import functional


def in_bfloat16(take):
    def work(x):
        values = x[:, None].bfloat16().requires_grad_()
        take(values, torch.zeros(100, dtype=torch.int64, device="cuda")).sum().backward()

    return work


MISTAKES = {
    "a host tensor in a sum": (lambda x: x * torch.ones(3), "same device"),
    "one in a list": (lambda x: torch.stack([torch.ones(3), x]), "same device"),
    "another GPU's": (lambda x: x - x.to("cuda:1"), "same device"),
    "a layer on the host": (lambda x: torch.nn.LayerNorm(3)(x), "same device"),
    "a host number that takes a sum": (lambda x: torch.zeros(()).add_(x.sum()), "same device"),
    "indices for the host": (lambda x: torch.arange(3)[x.long()], "same device"),
    "the host's generator": (lambda x: x.normal_(generator=torch.Generator()), "generator"),
    "NumPy": (np.array, "can't convert"),
    "index_select": (in_bfloat16(lambda values, rows: values.index_select(0, rows)), "100 terms"),
    "indexing": (in_bfloat16(lambda values, rows: values[rows]), "100.0 terms"),
    "gather": (in_bfloat16(lambda values, rows: values.gather(0, rows[:, None])), "100.0 terms"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_it_refuses(mistake, gpu):
    work, message = MISTAKES[mistake]
    with pytest.raises((RuntimeError, TypeError), match=message):
        work(torch.ones(3, device="cuda"))


def test_autocast_follows_cudas_lists(gpu):
    x = torch.rand(4, 4, device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        half = x @ x
        assert half.dtype == half.relu().dtype == torch.bfloat16
        assert half.log().dtype == half.sum().dtype == (half**2).dtype == torch.float32
        with pytest.raises(RuntimeError, match="unsafe"):
            functional.binary_cross_entropy(x, x)


def test_it_counts_the_waits_and_passes_the_device_on_to_gradients(gpu):
    x = torch.rand(5, device="cuda", requires_grad=True)
    x[1:3].exp().sum().backward()
    torch.ones(2).pin_memory().to("cuda", non_blocking=True)
    assert (x.grad.device, gpu.waits.total()) == (torch.device("cuda:0"), 0)
    waiting = x.sum().item, x.tolist, x.cpu, x.nonzero, lambda: x[x > 0], lambda: x[[0, 2]]
    uploads = lambda: x.new_tensor(1), lambda: torch.ones(2).to("cuda", non_blocking=True)
    for count, work in enumerate((*waiting, *uploads), 1):
        work()
        assert gpu.waits.total() == count


def test_one_seed_repeats_its_numbers_but_they_are_not_the_hosts(gpu):
    def drawn(device):
        torch.manual_seed(3)
        return torch.rand(4, device=device).tolist()

    assert drawn("cuda") == drawn("cuda") != drawn("cpu")
