"""What torch's operators cost on CUDA. These are estimates from how they work, not measurements."""

import torch

INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}

_COMPACTING = {"nonzero": 4, "bincount": 4, "unique_consecutive": 6, "_unique2": 12}
"""The host waits for the size of their results."""
_LAUNCHES = _COMPACTING | {
    **dict.fromkeys(["cumsum", "equal", "count_nonzero", "constant_pad_nd", "index_add"], 2),
    **dict.fromkeys(["select_backward", "slice_backward", "convolution_backward"], 2),
    "native_batch_norm_backward": 2,
    "repeat_interleave": 3,
    "topk": 4,
    "sort": 6,
    "randperm": 8,
    "_embedding_bag_backward": 12,
}
_READING = {*_COMPACTING, "_local_scalar_dense", "equal", "masked_select", "repeat_interleave"}
_NO_KERNEL = {"_local_scalar_dense", "_unsafe_view", "lift_fresh", "copy_", "set_", "resize_"}
_LONGEST_HALF_SUM = 8


def waits(name, arguments, strays):
    """`strays` are the arguments that lie on the host, and so must be copied."""
    if name in INDEXING:
        masks = _masks(arguments)
        is_masked_fill = masks == len(arguments[1]) == len(strays) == 1 and not strays[0].ndim
        return 0 if is_masked_fill else masks + len(strays)
    return len(strays) if name == "copy_" else (name in _READING) + (name == "bincount")


def launches(operator, arguments, tensors):
    name = operator.overloadpacket.__name__
    if operator.is_view or "empty" in name or name in _NO_KERNEL:
        return 0
    if not any(each.numel() for each in tensors):
        return 0
    if name in INDEXING:
        return (12 if _accumulates(name, arguments) else 1) + _LAUNCHES["nonzero"] * _masks(
            arguments
        )
    return 2 + arguments[5] if name == "native_batch_norm" else _LAUNCHES.get(name, 1)


def refuse_long_half_sums(name, arguments):
    """CUDA would run them, but round after every term. The CPU hides that."""
    if not (arguments and getattr(arguments[0], "dtype", None) in (torch.bfloat16, torch.float16)):
        return
    terms = torch.zeros(1)
    if name.startswith("index_add"):
        terms = arguments[2].bincount(minlength=1)
    elif name.startswith("scatter_add") or (
        name.startswith("scatter_reduce") and "sum" in arguments
    ):
        target, axis, index, source = arguments[:4]
        terms = torch.zeros(target.shape).scatter_add(axis, index, (source != 0).float())
    elif _accumulates(name, arguments):
        ones = torch.ones(arguments[2].shape)
        terms = torch.ops.aten.index_put(torch.zeros(arguments[0].shape), arguments[1], ones, True)
    elif "embedding" in name:
        terms = torch.tensor([torch.inf])
    if terms.numel() and terms.max() > _LONGEST_HALF_SUM:
        raise RuntimeError(f"{name} sums {terms.max()} terms in half precision")


def _masks(arguments):
    return sum(each is not None and each.dtype == torch.bool for each in arguments[1])


def _accumulates(name, arguments):
    return name in INDEXING and len(arguments) > 3 and arguments[3]
