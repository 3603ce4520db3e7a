"""The ways in which a capture's mask may be read."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core import Capture, EigenposeError
from ...core.color import brightest
from ...core.mask_faults import MaskParts, refuse_box, rethickened
from ...core.photographs import Photograph, cut_out
from .tuning import CONFIDENCE

_FEWEST_PIXELS = 12
_MOST_PARTS = 4  # that are tried alone, and left out, one by one
_SLIGHT = 0.003  # share of the area that is not worth another reading
_SMALLEST = 0.2  # share of the area that a reading must keep


class Reading(NamedTuple):
    capture: Capture  # with the mask so read
    photograph: Photograph
    prior: float = 0.0  # added to its costs


def readings_of(capture: Capture) -> list[Reading]:
    """The likeliest first. A part of a mask may be a stray blob or the object's own, and whether
    the rest fits better without it is the surest test."""
    photograph = cut_out(capture)
    if capture.is_cut_out:
        return [Reading(capture, photograph)]
    if (area := np.count_nonzero(covered := photograph.mask > 0)) < _FEWEST_PIXELS:
        raise EigenposeError(
            f"The object in {capture.name} covers only {area} pixels; photograph it from closer."
        )
    if capture.mask is None:
        return [Reading(replace(capture, mask=photograph.mask), photograph)]
    refuse_box(capture)
    masks = _choices_of_parts(MaskParts(capture))
    priors = [0.0, *[CONFIDENCE.reading_cost] * (len(masks) - 1)]
    if _may_be_offset(capture, covered) and (moved := rethickened(capture, masks[0])) is not None:
        masks, priors = [moved, *masks], [0.0, *(CONFIDENCE.offset_cost + p for p in priors)]
    elif len(masks) == 1 and masks[0] is photograph.mask:
        return [Reading(capture, photograph)]
    captures = [replace(capture, mask=mask) for mask in masks]
    return list(map(Reading, captures, map(cut_out, captures), priors))


def _may_be_offset(capture: Capture, covered: np.ndarray) -> bool:
    """Not if the picture is black just where the mask is, since then both have one outline."""
    if capture.mask_is_alpha:
        return False
    differing = np.count_nonzero((brightest(capture.pixels) > 0) != covered)
    return differing > np.count_nonzero(covered) ** 0.5


def _choices_of_parts(parts: MaskParts) -> list[np.ndarray]:
    if len(parts) == 1:
        return [parts.mask]
    singly = np.eye(min(len(parts), _MOST_PARTS), len(parts), dtype=bool)
    shares, choices = parts.areas / parts.areas.sum(), [parts.shown]
    for kept in [np.ones(len(parts), bool), *singly, *~singly]:
        if shares @ kept > _SMALLEST and all(shares @ (kept ^ each) > _SLIGHT for each in choices):
            choices.append(kept)
    large = [kept for kept in choices if parts.areas @ kept >= _FEWEST_PIXELS]
    return list(map(parts.only, large)) or [parts.mask]
