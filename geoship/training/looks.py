"""What the second look learns from: crops around the first look's own candidates, true and false."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from geoship import looks
from geoship.heads import UNIT_PX, distinct
from geoship.training.objectives import Targets, coarser, misfit, trusted, turned

CELLS_FOR_A_LOOK = 20
"""To choose from. Most cells only repeat a neighbour."""
LIKELY = 0.27
"""About the least first score that earns a second look in use."""


class Candidates(NamedTuple):
    """Each field is samples x looks."""

    centre: Tensor
    angle: Tensor
    pixel_size: Tensor
    trust: Tensor


@torch.no_grad()
def propose(cells: Tensor, targets: Targets, stride: int, count: int, generator: torch.Generator) -> Candidates:
    """Each sample's likeliest hulls, shaken, since the first look places ships that it knows better than new ones."""
    logits, columns = cells[..., 6:].amax(3), cells.shape[2]
    # All likely cells get the same chance, or a marina would show only its plainest boats. The rest are a
    # thousand times as many, so their chance must fall steeply, or they crowd the ships out.
    chance = (logits.sigmoid() / LIKELY).clamp(max=1) ** 6 * coarser(targets.weight, stride)
    luck = torch.empty_like(chance).exponential_(generator=generator)
    luck, place = (chance / luck).flatten(1).topk(min(CELLS_FOR_A_LOOK * count, logits[0].numel()))
    image = torch.arange(len(cells), device=cells.device)[:, None]
    luck *= distinct(cells, image, place // columns, place % columns, stride, torch)
    place = place.gather(1, luck.topk(min(count, luck.shape[1])).indices)
    values = cells.flatten(1, 2).take_along_dim(place[..., None], 1)
    shake = torch.randn((*place.shape, 4), generator=generator, device=logits.device)
    length = (values[..., 2].clamp(-2, 2) + 0.1 * shake[..., 2]).exp() * UNIT_PX[0]
    centre = (torch.stack([place % columns, place // columns], 2) + 0.5 + values[..., :2]) * stride
    return Candidates(
        centre + shake[..., :2] * (0.3 + 0.015 * length[..., None]),
        torch.atan2(values[..., 5], values[..., 4]) / 2 + 0.07 * shake[..., 3],
        looks.pixel_size(length),
        trusted(targets.unlabelled, stride, cells[..., 2].exp() * UNIT_PX[0]).flatten(1).gather(1, place),
    )


def cut(images: Tensor, candidates: Candidates) -> Tensor:
    """The crops of `geoship.looks`, made on the device from the network's input."""
    rows, columns = (torch.arange(side, device=images.device) - (side - 1) / 2 for side in (looks.ROWS, looks.COLUMNS))
    offsets = turned(torch.cartesian_prod(rows, columns).flip(1), -candidates.angle[..., None])
    points = candidates.centre[:, :, None] + offsets * candidates.pixel_size[..., None, None]
    crops = functional.grid_sample(images, points * (2 / images.shape[2]) - 1, align_corners=False)
    return crops.permute(0, 2, 3, 1).reshape(-1, looks.ROWS, looks.COLUMNS, 3).permute(0, 3, 1, 2)


def judge_looks(values: Tensor, candidates: Candidates, targets: Targets) -> tuple[Tensor, Tensor]:
    """The losses for finding and placing. A score should say how well the hull beside it fits a ship."""
    centre, angle, size, trust = (each.flatten(0, 1) for each in candidates)
    # A ship in no image is there so that each candidate has a nearest one.
    ships, image = functional.pad(targets.ships, (0, 0, 0, 1)), functional.pad(targets.image, (0, 1), value=-1)
    apart = (turned(centre[:, None] - ships[:, :2], ships[:, 4]) / (ships[:, 2:4] / 2 + 2)).norm(dim=2)
    own = torch.arange(len(centre), device=centre.device)[:, None] // candidates.angle.shape[1] == image
    apart, nearest = torch.where(own, apart, torch.inf).min(1)
    ships = ships[nearest]
    offset = turned(centre - ships[:, :2], ships[:, 4]) / size[:, None]
    ships[:, 2:4] /= size[:, None]
    ships[:, 4] -= angle
    on_ship = (apart < 1) & (ships[:, 2:4].amax(1) < 1.1 * looks.COLUMNS)

    values = values.float().flatten(1)
    placing, iou = misfit(values, offset, ships, looks.STRIDE)
    # Labels that are loose or take in the wake, and those of boats a few pixels long, cannot ask for a close fit.
    strictness = ships[:, 7] * (ships[:, 2:4].amax(1) * size / 16).clamp(max=1)
    fit = ((iou.detach() - 0.33 * strictness) / (0.05 + 0.25 * strictness)).clamp(0, 1) * on_ship
    wanted = torch.zeros_like(values[:, 6:]).scatter(1, ships[:, 6:7].long(), fit[:, None])
    weight = torch.where(on_ship, 1, trust)[:, None]
    finding = functional.binary_cross_entropy_with_logits(values[:, 6:], wanted, weight, reduction="sum")
    total = on_ship.sum().clamp(min=len(values) / 8)
    return finding / total, torch.where(on_ship, placing, 0).sum() / total
