"""Losses between boxes given as rows of (x, y, width, height)."""

import math

import torch
from torch import Tensor


def iou_and_distance(found: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and the squared distance of the centres over the squared diagonal of the box around both."""
    gap, reach = (found[:, :2] - true[:, :2]).abs(), (found[:, 2:] + true[:, 2:]) / 2
    shared = torch.minimum(reach - gap, torch.minimum(found[:, 2:], true[:, 2:])).clamp(min=0).prod(1)
    around = torch.maximum(reach + gap, torch.maximum(found[:, 2:], true[:, 2:]))
    iou = shared / (found[:, 2:].prod(1) + true[:, 2:].prod(1) - shared + 1e-9)
    return iou, gap.square().sum(1) / (around.square().sum(1) + 1e-9)


def v_ciou(found: Tensor, true: Tensor, alike_px2: float) -> tuple[Tensor, Tensor]:
    """LMSD-Net's V-CIoU loss, and the IoU.

    CIoU's shape term vanishes for boxes of one shape, whatever their sizes. Where `|w'h - wh'|` is under `alike_px2`,
    V-CIoU compares widths and heights in its place. So with `alike_px2=0` this is CIoU.
    """
    iou, distance = iou_and_distance(found, true)
    (w, h), (true_w, true_h) = found[:, 2:].unbind(1), true[:, 2:].unbind(1)
    shape = 4 / math.pi**2 * (torch.atan2(true_w, true_h) - torch.atan2(w, h)).square()
    size = 8 / math.pi**2 * (torch.atan2(true[:, 2:], found[:, 2:]) - math.pi / 4).square().sum(1)
    u = torch.where((true_w * h - w * true_h).abs() < alike_px2, size, shape)
    alpha = (u / (1 - iou + u + 1e-9)).detach()
    return 1 - iou + distance + alpha * u, iou
