import math

import pytest
import torch

from geoship.cards import Architecture
from geoship.networks import Network
from geoship.networks.blocks import CoT
from geoship.networks.losses import v_ciou

LMSD_ROWS = {
    "body.stem": 3_520,
    "body.stages.0.0": 18_560,
    "body.stages.0.1": 18_816,
    "body.stages.1.0": 73_984,
    "body.stages.1.1": 115_712,
    "body.stages.2.0": 295_424,
    "body.stages.2.1": 625_152,
    "body.stages.3.0": 1_180_672,
    "body.stages.3.1": 1_182_720,
    "body.pyramid": 656_896,
    "body.narrow.1": 65_792,
    "body.enlarge": 0,
    "body.down.1.concat": 2,
    "body.down.1.mix": 107_264,
    "body.narrow.0": 8_320,
    "body.down.0.concat": 2,
    "body.down.0.mix": 27_008,
    "body.reduce.0": 36_992,
    "body.up.0.concat": 3,
    "body.up.0.mix": 107_264,
    "body.reduce.1": 147_712,
    "body.up.1.concat": 3,
    "body.up.1.mix": 427_520,
    "body.finish.0": 18_944,
    "body.finish.1": 74_240,
    "body.finish.2": 293_888,
    "outputs": 8_118,
}


def count(module):
    return sum(value.numel() for value in module.parameters())


def test_each_row_of_lmsd_net_has_the_published_parameters():
    network = Network(Architecture(), 1)
    assert {row: count(network.get_submodule(row)) for row in LMSD_ROWS} == LMSD_ROWS
    assert count(network) == sum(LMSD_ROWS.values()) == 5_494_528


@pytest.mark.parametrize(("classes", "parameters"), [(6, 3_696_547), (1, 3_683_062)])
def test_lsdnet_has_the_published_parameters(classes, parameters):
    assert count(Network(Architecture(family="lsdnet"), classes)) == parameters


@pytest.mark.parametrize(("family", "gflops"), [("lmsd-net", 12.8), ("lsdnet", 7.4)])
def test_the_work_at_640_px_is_as_published(family, gflops):
    network, flops = Network(Architecture(family=family), 1), []
    for conv in network.modules():
        if isinstance(conv, torch.nn.Conv2d):
            conv.register_forward_hook(
                lambda conv, _, output: flops.append(2 * output.numel() * conv.weight[0].numel())
            )
    network(torch.zeros(1, 3, 64, 64))
    assert 100 * sum(flops) / 1e9 == pytest.approx(gflops, rel=0.03)


def test_attention_does_not_depend_on_the_size_of_the_tile():
    torch.manual_seed(0)
    block, x = CoT(16, act="silu").eval(), torch.randn(1, 16, 24, 24)
    assert torch.allclose(block(x)[..., :8, :8], block(x[..., :12, :12])[..., :8, :8], atol=1e-6)


def loss(found, true, alike_px2):
    return v_ciou(torch.tensor([found]).double(), torch.tensor([true]).double(), alike_px2)[0].item()


def test_v_ciou_of_boxes_of_different_shapes_is_ciou():
    # |w'h - wh'| = 1200. They share 20 x 20 of 1200, and are 5 apart in a box of 40 x 40.
    u = 4 / math.pi**2 * (math.atan(2) - math.atan(0.5)) ** 2
    expected = 2 / 3 + 25 / 3200 + u**2 / (2 / 3 + u)
    assert expected == pytest.approx(0.70823, abs=1e-5)
    assert loss([5, 0, 20, 40], [0, 0, 40, 20], 409.6) == pytest.approx(expected)


def test_v_ciou_of_boxes_of_one_shape_compares_their_sizes_where_ciou_is_blind():
    u = 8 / math.pi**2 * 2 * (math.atan(2) - math.pi / 4) ** 2
    expected = 0.75 + u**2 / (0.75 + u)
    assert expected == pytest.approx(0.78069, abs=1e-5)
    assert loss([0, 0, 10, 5], [0, 0, 20, 10], 409.6) == pytest.approx(expected)
    assert loss([0, 0, 10, 5], [0, 0, 20, 10], 0) == pytest.approx(0.75)
