"""How wrong a batch's outputs are, for each kind of head."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from geoship.heads import UNIT_PX
from geoship.networks.losses import iou_and_distance, v_ciou
from geoship.training.recipe import Recipe
from geoship.training.samples import MASK_STRIDE

UNLABELLED_WEIGHT = 0.15
"""Not zero, or a data set that leaves small boats out would let every rock pass as one."""
ANCHOR_REACH = 4.0


class Targets(NamedTuple):
    image: Tensor
    ships: Tensor
    unlabelled: Tensor
    weight: Tensor
    """As in `Sample`, with the number of each ship's image."""


class Verdict(NamedTuple):
    finding: Tensor
    placing: Tensor
    false_alarms: Tensor
    """Images x rows x columns: the score of each cell of the finest output that is known to hold no ship."""


def judge(outputs: list[Tensor], targets: Targets, recipe: Recipe) -> Verdict:
    """Each output is images x rows x columns x channels."""
    if recipe.card.oriented:
        return _judge_hulls(outputs[0], targets, recipe.card.architecture.finest_cell_px)
    levels = [_judge_anchors(output, targets, recipe, level) for level, output in enumerate(outputs)]
    finding, placing = (torch.stack([level[i] for level in levels]).sum() for i in range(2))
    return Verdict(finding, placing, levels[0].false_alarms)


def _judge_hulls(output: Tensor, targets: Targets, stride: int) -> Verdict:
    """A quality focal loss on a bump at each ship's centre, and the hull's fit from every cell high on its bump."""
    images, rows, columns = output.shape[:3]
    ships, logits = targets.ships, output[..., 6:]
    steps = torch.arange(-4, 5, device=output.device)
    cell = (ships[:, None, :2] // stride).long() + torch.cartesian_prod(steps, steps)
    on_map = (cell >= 0).all(2) & (cell[..., 0] < columns) & (cell[..., 1] < rows)
    offset = turned((cell + 0.5) * stride - ships[:, None, :2], ships[:, 4:5])
    # An upright box says nothing of where the hull points, so its bump is round.
    size = torch.where(ships[:, 5:6] > 0, ships[:, 2:4], ships[:, 2:4].mean(1, keepdim=True))
    spread = (size / 6).clamp(0.5 * stride, 1.4 * stride)
    bump = (-0.5 * (offset / spread[:, None]).square().sum(2)).exp() * on_map
    bump = (1.3 * bump / bump.amax(1, keepdim=True).clamp(min=1e-6)).clamp(max=1)

    ship, slot = torch.where(bump > 0.03)
    place = (targets.image[ship] * rows + cell[ship, slot, 1]) * columns + cell[ship, slot, 0]
    height, mass = bump[ship, slot], bump.sum(1).clamp(min=1)
    wanted = torch.zeros_like(logits).flatten()
    wanted.scatter_reduce_(0, place * logits.shape[3] + ships[ship, 6].long(), height, "amax")
    wanted = wanted.view(logits.shape)
    highest = wanted.amax(3)

    trust = trusted(targets.unlabelled, stride, output[..., 2].detach().exp() * UNIT_PX[0])
    weight = trust.flatten().scatter_reduce(0, place, (3 / mass[ship]).clamp(max=1), "amin", include_self=False)
    weight = weight.view(trust.shape) * coarser(targets.weight, stride)
    column, row = (ships[:, :2] // MASK_STRIDE).long().T
    share = targets.weight[targets.image, row, column]
    score = logits.sigmoid()
    focal = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none") * (score - wanted).square()
    total = share.sum().clamp(min=images)

    owns = torch.where((height > 0.25) & (height >= highest.flatten()[place]))
    ship, slot, place, height = ship[owns], slot[owns], place[owns], height[owns]
    placing, _ = misfit(output.reshape(-1, output.shape[3])[place], offset[ship, slot], ships[ship], stride)
    return Verdict(
        (focal.sum(3) * weight).sum() / total,
        (placing * height * (share / mass)[ship]).sum() / total,
        score.detach().amax(3) * (trust == 1) * (functional.max_pool2d(highest, 5, 1, 2) == 0),
    )


def misfit(values: Tensor, offset: Tensor, ships: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """The loss, and about the IoU. An upright label judges a hull's envelope, and an oriented one the hull itself."""
    frame, true_size = ships[:, 4], ships[:, 2:4].clamp(min=1)
    centre = offset + turned(values[:, :2] * stride, frame)
    size = values[:, 2:4].clamp(-4, 4).exp() * _constant(UNIT_PX, values.device)
    doubled = turned(values[:, 4:6], 2 * frame)
    norm = (doubled.square().sum(1) + 1e-4).sqrt()
    cos, sin = (((1 + sign * doubled[:, 0] / norm) / 2 + 1e-3).sqrt() for sign in (1, -1))
    envelope = torch.stack([size[:, 0] * cos + size[:, 1] * sin, size[:, 0] * sin + size[:, 1] * cos], 1)
    oriented = ships[:, 5] > 0
    found = torch.cat([centre, torch.where(oriented[:, None], size, envelope)], 1)
    iou, distance = iou_and_distance(found, torch.cat([torch.zeros_like(centre), true_size], 1))
    slender = (true_size[:, 0] / true_size[:, 1] - 1).clamp(0, 1)
    pointing = ((doubled[:, 0] - 1).abs() + doubled[:, 1].abs()) * slender
    # Left to envelopes alone, a hull could grow as wide as it is long and never turn.
    stubby = (size[:, 1] / size[:, 0] - 0.75).relu() + 0.2 * (norm - 1).abs()
    sizing = (found[:, 2:] / true_size).log().abs() @ _constant((0.4, 0.2), values.device)
    exactness = ships[:, 7]
    loss = (
        exactness * (1 - iou + sizing)
        + exactness.sqrt() * distance
        + torch.where(oriented, 0.5 * pointing, 0.5 * stubby)
    )
    return loss, iou * torch.where(oriented, 1 - sin * slender, 1)


def _judge_anchors(output: Tensor, targets: Targets, recipe: Recipe, level: int) -> Verdict:
    """The papers' loss: a ship is matched in its cell and the two nearest, to each anchor of about its size."""
    design, ships = recipe.card.architecture, targets.ships
    stride, every = design.strides[level], _constant(design.anchors, output.device)
    output = output.unflatten(3, (3, -1))
    cos, sin = ships[:, 4:5].cos().abs(), ships[:, 4:5].sin().abs()
    size = (ships[:, 2:4] * cos + ships[:, 2:4].flip(1) * sin).clamp(min=1)
    unlike = (size[:, None] / every).log().abs().amax(2).exp()
    fits = (unlike < ANCHOR_REACH) | (unlike == unlike.amin(1, keepdim=True))
    ship, anchor = torch.where(fits[:, 3 * level : 3 * level + 3])

    centre = ships[ship, :2] / stride
    side = torch.where(centre % 1 < 0.5, -1, 1)
    cell = (centre.long() + side * _constant(((0, 0), (1, 0), (0, 1)), side.device)[:, None]).flatten(0, 1)
    on_map = torch.where((cell >= 0).all(1) & (cell[:, 0] < output.shape[2]) & (cell[:, 1] < output.shape[1]))
    ship, anchor, cell = ship.repeat(3)[on_map], anchor.repeat(3)[on_map], cell[on_map]
    where = targets.image[ship], cell[:, 1], cell[:, 0], anchor
    values, anchors = output[where], every[3 * level : 3 * level + 3]
    found_centre = (cell + 2 * values[:, :2].sigmoid() - 0.5) * stride
    found = torch.cat([found_centre, (2 * values[:, 2:4].sigmoid()).square() * anchors[anchor]], 1)
    alike = 0.001 * recipe.v_ciou_unit_px**2 if recipe.box_loss == "v-ciou" else 0
    placing, iou = v_ciou(found, torch.cat([ships[ship, :2], size[ship]], 1), alike)

    logits = output[..., 4]
    place = ((where[0] * output.shape[1] + where[1]) * output.shape[2] + where[2]) * 3 + anchor
    wanted = torch.zeros_like(logits).flatten().scatter_reduce(0, place, iou.detach().clamp(min=0.01), "amax")
    wanted = wanted.view(logits.shape)
    lengths = ((2 * output[..., 2:4].detach().sigmoid()).square() * anchors).amax((3, 4))
    trust = trusted(targets.unlabelled, stride, lengths)
    weight = torch.where(wanted > 0, 1, trust[..., None])
    finding = functional.binary_cross_entropy_with_logits(logits, wanted, weight, reduction="sum")
    if output.shape[4] > 6:
        finding = finding + functional.cross_entropy(values[:, 5:], ships[ship, 6].long(), reduction="sum") / 2
        finding = finding + functional.softplus(-values[:, 5:].gather(1, ships[ship, 6:7].long())).sum() / 2
    total = (3 * fits.sum()).clamp(min=9 * len(output))
    empty = (trust == 1) & (functional.max_pool2d(wanted.amax(3), 3, 1, 1) == 0)
    return Verdict(
        finding / total, 2 * (placing * ships[ship, 7]).sum() / total, logits.detach().amax(3).sigmoid() * empty
    )


@cache
def _constant(values: tuple[object, ...], device: torch.device) -> Tensor:
    """Each copy to a GPU waits for all the work before it."""
    return torch.tensor(values, device=device)


def trusted(unlabelled: Tensor, stride: int, lengths: Tensor) -> Tensor:
    """How far each cell can be taken as empty, given the length of the ship that it would report."""
    unlabelled = coarser(unlabelled, stride)
    return torch.where(unlabelled.isinf(), 0, torch.where(lengths < unlabelled, UNLABELLED_WEIGHT, 1.0))


def coarser(cells: Tensor, stride: int) -> Tensor:
    """One of the maps of `Targets`, at an output's stride."""
    return functional.max_pool2d(cells, stride // MASK_STRIDE)


def turned(points: Tensor, angle: Tensor) -> Tensor:
    """Points as seen in a frame that is turned by an angle."""
    (x, y), cos, sin = points.unbind(-1), angle.cos(), angle.sin()
    return torch.stack([x * cos + y * sin, y * cos - x * sin], -1)
