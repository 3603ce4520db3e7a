"""A small centre-point box detector, sized for one CPU core.

It marks each object's centre in a heat map (Zhou et al., "Objects as Points", 2019), and the cells
about the centre give their distances to the box's sides.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

CROP, STRIDE, BATCH = 128, 8, 16
ZOOMS = (0.65, 1.3)


class Example(NamedTuple):
    image: np.ndarray  # (y, x, 3) uint8
    classes: np.ndarray  # (n,) from 0
    boxes: np.ndarray  # (n, 4): left, top, right, bottom, where pixel i spans i to i + 1


def _layer(before, after, stride=1, size=3):
    convolution = nn.Conv2d(before, after, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


class Network(nn.Module):
    def __init__(self, n_classes):
        super().__init__()
        self.fine = nn.Sequential(
            _layer(3, 16, 2), _layer(16, 32, 2), _layer(32, 32), _layer(32, 64, 2), _layer(64, 64)
        )
        self.coarse = nn.Sequential(
            _layer(64, 96, 2), _layer(96, 96), _layer(96, 96), _layer(96, 64, size=1)
        )
        self.head = nn.Sequential(_layer(64, 64), nn.Conv2d(64, n_classes + 4, 1))
        nn.init.constant_(self.head[1].bias[:-4], -4)
        self.to(memory_format=torch.channels_last)

    def forward(self, images):
        """From (n, y, x, 3) of `_levels` to logits (n, class, y, x) and boxes (n, y, x, 4)."""
        with torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported()):
            fine = self.fine(images.permute(0, 3, 1, 2))
            merged = fine + functional.interpolate(self.coarse(fine), fine.shape[2:])
            maps = self.head(merged).float()
        centres = torch.from_numpy(_cell_centres(*maps.shape[2:]))
        reach = 2 * STRIDE * maps[:, -4:].clamp(max=4).exp().permute(0, 2, 3, 1)
        return maps[:, :-4], torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)


@cache
def _cell_centres(rows, columns):
    grid = np.meshgrid(np.arange(columns), np.arange(rows))
    return STRIDE * (np.stack(grid, -1).astype(np.float32) + 0.5)


def _levels(gamma=1.0):
    """The network's input for each byte."""
    return 4 * (np.arange(256, dtype=np.float32) / 255) ** np.float32(gamma) - 2


def _crop(example, rng):
    """A zoomed window, most often about an object, in other light and through another camera."""
    image, classes, boxes = example
    zoom, size = np.exp(rng.uniform(*np.log(ZOOMS))), np.array(image.shape[1::-1])
    middle = rng.uniform(0, size)
    if len(boxes) and rng.random() < 0.85:
        middle = rng.choice(boxes).reshape(2, 2).mean(axis=0) + rng.uniform(-48, 48, 2) / zoom
    shift = -np.clip(zoom * middle - CROP / 2, 0, np.maximum(zoom * size - CROP, 0))
    warp = np.column_stack([zoom * np.eye(2), shift + (zoom - 1) / 2])
    crop = cv2.warpAffine(image, warp, (CROP, CROP))
    if rng.random() < 0.5:
        crop = cv2.GaussianBlur(crop, (3, 3), rng.uniform(0.3, 0.9))
    saturation, gains = rng.uniform(0.7, 1.7), rng.uniform(0.5, 1.3) * rng.uniform(0.85, 1.15, 3)
    mixing = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
    crop = cv2.transform(crop, np.column_stack([mixing, np.full(3, rng.uniform(-30, 15))]))
    whole = zoom * boxes + np.tile(shift, 2)
    inside = whole.clip(0, CROP)
    kept = _area(inside) > np.maximum(0.25 * _area(whole), 64)
    return Example(cv2.LUT(crop, _levels(rng.uniform(0.8, 1.6))), classes[kept], inside[kept])


def _area(boxes):
    sides = (boxes[..., 2:] - boxes[..., :2]).clip(0)
    return sides[..., 0] * sides[..., 1]


def _targets(example, n_classes):
    """Heat (class, y, x), and the box (y, x, 4) and weight (y, x) of each cell."""
    cells = CROP // STRIDE
    heat = np.zeros((n_classes, cells, cells), np.float32)
    boxes, weights = np.zeros((cells, cells, 4), np.float32), np.zeros((cells, cells), np.float32)
    for index in np.argsort(-_area(example.boxes)):
        low, high = example.boxes[index].reshape(2, 2)
        away = (_cell_centres(cells, cells) - (low + high) / 2) / np.maximum((high - low) / 7, 3)
        bell = np.exp(-(away**2).sum(axis=-1) / 2)
        bell /= bell.max()
        np.maximum(heat[example.classes[index]], bell, out=heat[example.classes[index]])
        near = bell > 0.1
        boxes[near], weights[near] = example.boxes[index], bell[near] / bell[near].sum()
    return heat, boxes, weights


def _loss(logits, found, heat, boxes, weights):
    """The focal loss of the heat, and the generalised IoU of the boxes."""
    chance, peaks = logits.sigmoid(), heat == 1
    hits = (1 - chance) ** 2 * functional.logsigmoid(logits)
    misses = (1 - heat) ** 4 * chance**2 * functional.logsigmoid(-logits)
    found, boxes, weights = found[weights > 0], boxes[weights > 0], weights[weights > 0]
    least, most = torch.minimum(found, boxes), torch.maximum(found, boxes)
    shared = _area(torch.cat([most[:, :2], least[:, 2:]], 1))
    hull = _area(torch.cat([least[:, :2], most[:, 2:]], 1))
    union = _area(found) + _area(boxes) - shared
    misfit = (weights * (2 - shared / union - union / hull)).sum()
    return (3 * misfit - torch.where(peaks, hits, misses).sum()) / peaks.sum().clamp(min=1)


def train(examples, n_classes, steps, seed):
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), Network(n_classes)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, steps, pct_start=0.15)
    for _ in range(steps):
        crops = [_crop(examples[i], rng) for i in rng.integers(len(examples), size=BATCH)]
        columns = zip(*((crop.image, *_targets(crop, n_classes)) for crop in crops), strict=True)
        images, *targets = (torch.from_numpy(np.stack(column)) for column in columns)
        optimiser.zero_grad()
        _loss(*network(images), *targets).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def detect(network, image, most=20):
    """The class, score and box of each class's highest peaks in a uint8 image."""
    (logits,), (boxes,) = network(torch.from_numpy(_levels()[image[None]]))
    scores = logits.sigmoid() * (logits == functional.max_pool2d(logits, 3, 1, 1))
    for index, (best, places) in enumerate(zip(*scores.flatten(1).topk(most), strict=True)):
        for chance, box in zip(best.tolist(), boxes.flatten(0, 1)[places].numpy(), strict=True):
            yield index, chance, box
