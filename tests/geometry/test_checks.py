import pytest
import torch

from bench.geometry.checks import KERNEL_CHECKS, TORCH_CHECKS, verdict

CHECKS = KERNEL_CHECKS | TORCH_CHECKS


@pytest.mark.parametrize("name", CHECKS)
def test_each_backend_passes_in_any_mode_and_draws_no_random_number(name, device):
    before = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast(device, torch.bfloat16):
        assert verdict(name, CHECKS[name], torch.device(device)).fault is None
    assert torch.equal(torch.get_rng_state(), before)
