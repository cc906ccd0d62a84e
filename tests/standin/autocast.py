"""CUDA's autocast, whose lists differ from the CPU's. They are read from torch's own header."""

import re
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves, tree_map

_HEADER = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text()


def _listed(*macros):
    bodies = (
        re.search(rf"define AT_FORALL_{name}\(_\)((.*\\\n)+.*)", _HEADER)[1] for name in macros
    )
    return {name for body in bodies for name in re.findall(r"_\((\w+)", body)}


_HALF = _listed("LOWER_PRECISION_FP")
# The last two call listed operators from Python.
_SINGLE = _listed("FP32", "FP32_SET_OPT_DTYPE") | {"norm", "cross_entropy", "normalize"}
_WIDEST = _listed("PROMOTE")


def cast(name, arguments, on_gpu):
    """The arguments as autocast would hand them to the function `name`."""
    name = re.sub(r"^__r?(\w+)__$", r"\1", name)
    if name == "binary_cross_entropy":
        raise RuntimeError("binary_cross_entropy is unsafe to autocast")
    if name not in _HALF | _SINGLE | _WIDEST:
        return arguments

    def eligible(leaf):
        return (
            torch.is_tensor(leaf)
            and leaf.is_floating_point()
            and leaf.itemsize <= 4
            and on_gpu(leaf)
        )

    any_single = any(eligible(each) and each.itemsize == 4 for each in tree_leaves(arguments))
    single = name in _SINGLE or (name in _WIDEST and any_single)
    dtype = torch.float32 if single else torch.get_autocast_dtype("cuda")
    return tree_map(lambda leaf: leaf.to(dtype) if eligible(leaf) else leaf, arguments)
