"""From the tallies (tally, 2, pose) and facts (fact, pose) to the features that are scored."""

import numpy as np

from ...core.compiling import f32
from ..outlines import N_SURFACE
from . import tallies as t

_USUAL_FIT = 0.7  # of an object that nothing hides
_MOST_PIXELS = 16_000  # a larger silhouette is read at a coarser level, and says no more


def visible_share(sums: np.ndarray, facts: np.ndarray) -> np.ndarray:
    by_color = np.minimum(sums[t.FITS, 0] / (sums[t.SURFACE, 0] + 1) / _USUAL_FIT, 1)
    # Depth says it better, where there is some.
    share = (sums[t.HAS_DEPTH, 0] - sums[t.COVERED, 0] + by_color) / (sums[t.HAS_DEPTH, 0] + 1)
    return np.minimum(share * facts[t.IN_FRAME], 1)


def features_of(
    sums: np.ndarray, facts: np.ndarray, detail: t.Detail, colored: bool, depth: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The features (pose, feature), and whether each speaks for a pose, against it, or either way.

    Most come twice: for the whole silhouette, and for its best half. Those of depth come last.
    """
    painted, in_frame = f32(colored), facts[t.IN_FRAME]
    shown = (sums[t.SURFACE, 0] + 1) / (sums[t.IN_VIEW, 0] + 1)
    pixels = np.minimum(facts[t.PIXELS] * in_frame * shown, _MOST_PIXELS) + 1

    def means(weight: int, *fields: int, prior: float = 1.0) -> np.ndarray:
        return sums[list(fields)] / (sums[weight] + f32(prior))

    def correlation(both: int, first: int, second: int) -> np.ndarray:
        floor = f32(0.01) * sums[t.PAIRS] + 1
        return sums[both] / np.sqrt((sums[first] + floor) * (sums[second] + floor))

    # How much evidence there is matters as well as how good it is.
    size, inner = (pixels / 4000) ** f32(0.25), np.sqrt(sums[t.INNER])
    outline = size * np.sqrt(facts[t.RARE_LENGTH] / detail.outline)
    rising = [
        means(t.OUTLINE, t.EDGE, t.AGREEMENT, t.FALL, t.CLEAN, t.INSIDE, t.CONTRAST),
        means(t.RARE, t.RARE_EDGE, t.RARE_AGREEMENT, t.RARE_CLEAN),
        means(t.SHOWN, t.SHOWN_EDGE, t.SHOWN_AGREEMENT, t.SHOWN_CONTRAST),
        means(t.INNER, t.INNER_EDGE, t.INNER_AGREEMENT, prior=0.1),
        means(t.SURFACE, t.FITS, t.SAME_HUE, t.SAME_LIGHT, t.OWN),
        painted * means(t.OUTLINE, t.PAINT_FALL),
        painted * (means(t.SURFACE, t.PAINT, t.PAINT_HUE) - f32(0.5)),
        size * inner * (sums[t.INNER_EDGE] - sums[t.INNER_BESIDE]) / (sums[t.INNER] + f32(0.1)),
        size
        * (sums[t.INNER_SHOWN_AGREEMENT] - f32(0.3) * sums[t.INNER_SHOWN])
        / np.sqrt(sums[t.INNER_SHOWN] + f32(0.1)),
        size
        * (sums[t.INNER_SHOWN_EDGE] - f32(0.25) * sums[t.INNER_SHOWN])
        / np.sqrt(sums[t.INNER_SHOWN] + f32(0.1)),
        outline * sums[t.RARE_CLEAN] / np.sqrt(sums[t.RARE] + 1),
        outline * (sums[t.RARE_AGREEMENT] - f32(0.4) * sums[t.RARE]) / np.sqrt(sums[t.RARE] + 1),
        facts[t.EXPLAINED],
        np.log(in_frame + f32(0.05)),
    ]
    falling = [
        means(t.OUTLINE, t.EDGE_BESIDE, t.LEAK, t.FAR_OUTSIDE, t.CROSSING, t.NO_EDGE),
        means(t.RARE, t.RARE_LEAK),
        means(t.SHOWN, t.SHOWN_SPILL),
        means(t.INNER, t.INNER_BESIDE, prior=0.1),
        means(t.SMOOTH, t.MARKED),
        painted * (means(t.OUTLINE, t.PAINT_LEAK) - f32(0.2)),
        painted * (facts[t.CAST] + 4),
        painted * (np.abs(facts[t.EXPOSURE] + f32(0.2)) - f32(0.3)),
        painted * (np.abs(facts[t.PALER]) - f32(0.2)),
    ]
    either = [
        inner,
        facts[[t.DIRECTED, t.BACKLIT]],
        np.log(np.stack([pixels, *facts[t.FILLING :]]) + f32(1e-3)),
        np.full_like(pixels, painted),
    ]
    if detail.surface > N_SURFACE // 2:  # with fewer points, hardly any are neighbours
        shading = correlation(t.SEEN_LIT, t.SEEN_SEEN, t.LIT_LIT)
        on_flats = (sums[t.CHANGE] - sums[t.BEND_CHANGE] + 1) / (sums[t.PAIRS] - sums[t.BEND] + 4)
        rising += [
            means(t.PAIRS, t.SEEN_LIT),
            shading,
            size * (shading - f32(0.3)) * np.sqrt(sums[t.BEND] / N_SURFACE),
            np.log((sums[t.BEND_CHANGE] + 1) / (sums[t.BEND] + 4) / on_flats),
            correlation(t.SEEN_OPEN, t.SEEN_SEEN, t.OPEN_OPEN),
            correlation(t.SEEN_ALBEDO, t.SEEN_SEEN, t.ALBEDO_ALBEDO),
            correlation(t.HUE_MODEL, t.HUE_HUE, t.MODEL_MODEL),
        ]
        falling.append(means(t.PAIRS, t.UNEXPLAINED, t.HUE_UNEXPLAINED))
        either += [means(t.PAIRS, t.SEEN_SEEN, t.BEND), np.sqrt(means(t.PAIRS, t.ALBEDO_ALBEDO))]
    groups = [rising, falling, either]
    if depth:
        uncovered = sums[t.HAS_DEPTH] - sums[t.COVERED] + f32(0.1) * sums[t.IN_VIEW] + 1
        rising = [
            means(t.OUTLINE_DEPTH, t.BEHIND),
            means(t.HAS_DEPTH, t.AT_DEPTH, t.NEAR_DEPTH),
            means(t.IN_VIEW, t.HAS_DEPTH),
            sums[[t.AT_DEPTH, t.NEAR_DEPTH]] / uncovered,
            size * (sums[t.AT_DEPTH] - f32(0.4) * uncovered) / np.sqrt(uncovered),
            # A flat patch fits the floor as well as the object; what stands on it does not.
            sums[t.NEAR_DEPTH] / uncovered * means(t.OUTLINE_DEPTH, t.BEHIND)[0],
            # Little of a well hidden outline shows, and a straight piece of it fits anywhere.
            np.sqrt(sums[[t.BEHIND, t.RARE_CLEAN], 0] / detail.outline),
            facts[[t.BEYOND_PLANE, t.BEYOND_QUADRIC]],
            np.sqrt(sums[t.NEAR_DEPTH, 0] / (sums[t.IN_VIEW, 0] + 1))
            * facts[[t.BEYOND_PLANE, t.BEYOND_QUADRIC]],
        ]
        falling = [means(t.OUTLINE_DEPTH, t.LEVEL), means(t.HAS_DEPTH, t.SEEN_THROUGH, t.COVERED)]
        groups += [rising, falling]
    rows = [np.concatenate([each.reshape(-1, len(pixels)) for each in group]) for group in groups]
    trends = np.repeat(np.resize([1, -1, 0], len(rows)), [len(each) for each in rows])
    return np.concatenate(rows).T, trends
