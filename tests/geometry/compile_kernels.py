"""Compiles each Triton launch that the operators make for an H100, and prints the kernel's name.

Run as a script, because a process either interprets Triton or compiles it.
"""

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

from bench.geometry import dispatch
from bench.geometry.boxes import points_in_boxes
from bench.geometry.clouds import Clouds
from bench.geometry.cuda.dbscan import components
from bench.geometry.iou import nms
from bench.geometry.knn import k_nearest
from bench.geometry.sampling import ball_query, farthest_points
from bench.geometry.search_grid import SearchGrid
from bench.geometry.table_conv import table_conv
from bench.geometry.tangent import tangent_images
from bench.geometry.voxels import voxelize


def compile_instead(kernel, *arguments, grid, warmup, **keywords):
    options = {name: value for name, value in keywords.items() if name not in kernel.arg_names}
    constants = {name: value for name, value in keywords.items() if name in kernel.arg_names}
    signature = dict(zip(kernel.arg_names, map(mangle_type, arguments), strict=False))
    source = ASTSource(kernel, signature | dict.fromkeys(constants, "constexpr"), constants)
    compiled = triton.compile(source, GPUTarget("cuda", 90, 32), options)
    assert compiled.asm["cubin"]
    assert compiled.metadata.shared <= 99 * 1024, "more shared memory than a desktop GPU has"
    print(kernel.__name__)


if __name__ == "__main__":
    JITFunction.run, dispatch.on_cuda = compile_instead, torch.is_tensor
    points, boxes = torch.rand(50, 3), torch.rand(5, 7)
    points_in_boxes(points, boxes)
    nms(boxes, boxes[:, 0], 0.5)
    ball_query(points[None], points[None], 0.2, 16)
    farthest_points(points[None], 8)
    k_nearest(points[None], points[None], 3)
    for upright in False, True:
        tangent_images(voxelize(Clouds.join([points]), 0.1), upright)
    # No kernel runs here, and with more cores wanted than there can be, none needs to.
    components(SearchGrid.of(Clouds.join([points]), 0.1), 0.01, 2**63 - 1)
    for dtype in torch.float32, torch.bfloat16, torch.float16:
        for shape in (9, 7, 32), (9, 128, 128):
            features = torch.rand(50, shape[1], dtype=dtype, requires_grad=True)
            weight = torch.rand(shape, dtype=dtype, requires_grad=True)
            table_conv(features, torch.zeros(50, 9), weight).sum().backward()
