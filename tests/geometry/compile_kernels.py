"""Compiles each Triton launch that the operators make for the GPU named, such as 86 or gfx942.

Prints a line of JSON for each. It is a script, because a process either interprets Triton or
compiles it. With `layers` as a second argument, it takes the convolutions of every preset instead.
"""

import json
import re
import subprocess
import sys
from tempfile import NamedTemporaryFile

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

from bench.doctor.untrained import untrained
from bench.geometry.clouds import Clouds
from bench.geometry.cuda import boxes, dbscan, iou, knn, neighbours, sampling, table_conv, tangent
from bench.geometry.search_grid import SearchGrid
from bench.methods.blocks.layers import SparseConv
from tests.methods.registered import EVERY_PRESET


def compile_instead(kernel, *arguments, grid, warmup, **keywords):
    options = {name: value for name, value in keywords.items() if name not in kernel.arg_names}
    constants = {name: value for name, value in keywords.items() if name in kernel.arg_names}
    signature = dict(zip(kernel.arg_names, map(mangle_type, arguments), strict=False))
    signature |= dict.fromkeys(constants, "constexpr")
    # As at a real launch, where torch's tensors are aligned.
    aligned = {
        (k,): [["tt.divisibility", 16]] for k, a in enumerate(arguments) if torch.is_tensor(a)
    }
    compiled = triton.compile(ASTSource(kernel, signature, constants, aligned), TARGET, options)
    facts = {"kernel": kernel.__name__, "shared": compiled.metadata.shared, **constants}
    if TARGET.backend == "cuda":
        facts["spilled"] = spilled_bytes(compiled.asm["cubin"])
    print(json.dumps(facts), flush=True)


def spilled_bytes(cubin):
    with NamedTemporaryFile() as file:
        file.write(cubin)
        file.flush()
        command = triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name
        return int(re.search(r"STACK:(\d+)", subprocess.check_output(command, text=True))[1])


def convolve(shape, dtype):
    features, weight = torch.rand(50, shape[1], dtype=dtype), torch.rand(shape, dtype=dtype)
    table = torch.zeros(50, shape[0], dtype=torch.int32)
    out = table_conv.forward(features, table, weight)
    table_conv.feature_gradient(out, table, weight, 50)
    table_conv.weight_gradient(out, table, features)


def every_kernel():
    points, some = torch.rand(50, 3), torch.rand(5, 7)
    axes, grid = points.T[None].contiguous(), SearchGrid.of(Clouds.join([points]), 0.1)
    boxes.points_in_boxes(points, some)
    iou.box_iou(some, some)
    iou.nms(some, some[:, 0], 0.5)
    sampling.ball_query(axes, points[None], 0.2, 16)
    sampling.farthest_points(axes, 8)
    knn.nearest_keys(points[None], points[None], 3)
    for upright in False, True:
        tangent.project(points, neighbours.search(grid, 0.01, 100), 0.1, upright)
    # No kernel runs here, and with more cores wanted than there can be, none needs to.
    dbscan.components(grid, 0.01, 2**63 - 1)
    for dtype in torch.float32, torch.bfloat16, torch.float16:
        for shape in (9, 7, 32), (9, 128, 128):
            convolve(shape, dtype)


def every_layer():
    shapes = {
        tuple(layer.weight.shape)
        for method, preset in EVERY_PRESET
        for layer in untrained(method, preset, torch.device("cpu")).modules()
        if isinstance(layer, SparseConv)
    }
    for shape in sorted(shapes):
        for dtype in torch.float32, torch.bfloat16:
            convolve(shape, dtype)


if __name__ == "__main__":
    gpu, *layers = sys.argv[1:]
    TARGET = GPUTarget("cuda", int(gpu), 32) if gpu.isdigit() else GPUTarget("hip", gpu, 64)
    JITFunction.run, torch.version.hip = compile_instead, None if gpu.isdigit() else "7"
    every_layer() if layers else every_kernel()
