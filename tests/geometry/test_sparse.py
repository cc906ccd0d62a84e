import pytest
import torch
from torch.nn import functional

from bench.errors import UserError
from bench.geometry.references import join
from bench.geometry.sparse import Sites
from bench.geometry.successors import rows_of, successors
from bench.geometry.table_conv import table_conv
from bench.geometry.voxels import voxelize

VOXEL, SIDE = 0.25, 16


def sites(device, halvings=0):
    """Of three clouds around the origin, one of them empty."""
    torch.manual_seed(0)
    clouds = (torch.rand(40, 3) * 2 - 1).tolist(), [], (torch.rand(25, 3) * 2 - 1).tolist()
    found = Sites.of(voxelize(join(device, *clouds), VOXEL))
    for _ in range(halvings):
        found, _ = found.coarser()
    return found


def places(grid):
    cells = (grid.places(0.5).points / grid.cell_size).floor().long() + SIDE // grid.stride // 2
    return grid.places(0.5).batch_index, *cells.T


def dense(grid, features):
    empty = features.new_zeros(3, *[SIDE // grid.stride] * 3, features.shape[1])
    return empty.index_put(places(grid), features).movedim(4, 1)


def assert_equals_dense(source, target, convolve):
    device = source.keys.device
    features = torch.randn(len(source), 3, device=device, requires_grad=True)
    weight = torch.randn(27, 3, 5, device=device, requires_grad=True)
    found = table_conv(features, target.table_from(source), weight)
    whole = convolve(dense(source, features.double()), weight.double().unflatten(0, (3, 3, 3)))
    expected, upstream = whole.movedim(1, 4)[places(target)].float(), torch.randn_like(found)
    ours, plain = (
        [out, *torch.autograd.grad(out, (features, weight), upstream)] for out in (found, expected)
    )
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-4)
    return whole


def conv3d(stride):
    return lambda grid, kernel: functional.conv3d(
        grid, kernel.permute(4, 3, 0, 1, 2), None, stride, 1
    )


def transposed(grid, kernel):
    weight = kernel.flip(0, 1, 2).permute(3, 4, 0, 1, 2)
    return functional.conv_transpose3d(grid, weight, stride=2, padding=1, output_padding=1)


@pytest.mark.parametrize("halvings", [0, 1])
class TestAgainstDense:
    def test_submanifold(self, device, halvings):
        grid = sites(device, halvings)
        assert_equals_dense(grid, grid, conv3d(1))

    def test_strided(self, device, halvings):
        assert_equals_dense(sites(device, halvings), sites(device, halvings + 1), conv3d(2))

    def test_transposed_onto_known_sites(self, device, halvings):
        assert_equals_dense(sites(device, halvings + 1), sites(device, halvings), transposed)

    def test_generative_reaches_every_cell_that_is_not_zero(self, device, halvings):
        coarse = sites(device, halvings + 1)
        whole = assert_equals_dense(coarse, coarse.generated(), transposed)
        assert whole.abs().sum(1).count_nonzero() == len(coarse.generated())


def test_coarser_sites_are_the_voxels_of_twice_the_size(device):
    fine = sites(device)
    coarse, parents = fine.coarser()
    expected = voxelize(fine.places(0.5), 2 * VOXEL)
    assert torch.equal(coarse.places(0.5).points, (expected.coordinates + 0.5) * 2 * VOXEL)
    assert torch.equal(parents, expected.children.parents)


def test_no_points_give_empty_tables_and_a_very_far_one_is_refused(device):
    empty = Sites.of(voxelize(join(device, []), VOXEL))
    assert empty.generated().table_from(empty.coarser()[0]).shape == (0, 27)
    assert len(Sites.of(voxelize(join(device, [[0, 0, 0], [0, -9000, 0]]), 0.01))) == 2
    with pytest.raises(UserError, match="remove far outliers"):
        Sites.of(voxelize(join(device, [[0, 0, 0], [0, -11_000, 0]]), 0.01))


@pytest.mark.parametrize(("sources", "keys"), [(3000, 1500), (5000, 9), (9, 2000), (0, 5), (5, 0)])
def test_successors_match_a_binary_search(sources, keys, device):
    torch.manual_seed(0)
    source, asked = (torch.randint(50, 6000, (n,)).unique().to(device) for n in (sources, keys))
    steps = asked.new_tensor([40, -50, 0, 1, 7000])
    wanted = asked[:, None] + steps
    expected = torch.searchsorted(source, wanted)
    assert torch.equal(successors(source, asked, steps).long(), expected)
    exact = torch.where(torch.isin(wanted, source), expected, -1)
    assert torch.equal(rows_of(source, asked, steps).long(), exact)
