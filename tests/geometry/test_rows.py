import torch

from bench.geometry.rows import count_each, repeat_each, take_rows


def test_a_long_sum_of_bfloat16_gradients_is_rounded_once(gpu):
    values = torch.ones(2, 3, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    taken = take_rows(values, torch.ones(3072, dtype=torch.int64, device="cuda"))
    taken.sum().backward()
    # Term by term, it would stop at 256.
    assert (taken.dtype, values.grad.tolist()) == (torch.bfloat16, [[0] * 3, [3072] * 3])


def test_counting_and_repeating_do_not_wait_for_a_gpu(gpu):
    for device in "cpu", "cuda":
        indices = torch.tensor([3, 0, 3, 1, 3], device=device)
        gpu.reset()
        again = repeat_each(counts := count_each(indices, 5), 5)
        assert gpu.waits.total() == 0
        assert (counts.tolist(), again.tolist()) == ([1, 1, 0, 3, 0], [0, 1, 3, 3, 3])
