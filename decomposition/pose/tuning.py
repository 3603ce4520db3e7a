"""The tuned constants of pose estimation, a record for each stage."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Refinement:
    """Fitted on views, other than those reported, of all but four of the benchmark's objects.

    A tuple has a value for each layer: outline, edges, texture, shading and hue. Those for hue
    are not fitted, but follow those for edges and shading.
    """

    # The cost of a pose is a weighted sum of the logarithms of the layers' misfits, as if each had
    # noise of unknown strength. So a layer that the light has spoilt loses its weight by itself.
    weights: tuple[float, ...] = (1.5, 1.0, 1.0, 1.0, 1.5)
    least_misfits: tuple[float, ...] = (5e-6, 5e-4, 5e-4, 1e-4, 5e-4)  # smaller ones mean nothing
    # Blending leaves about this much, and less near a key view, which says nothing about the pose.
    blending_misfits: tuple[float, ...] = (5e-5, 2e-3, 3e-2, 1e-3, 3e-3)
    sweep_misfits: tuple[float, ...] = (5e-3, 5e-2, 1e-1, 5e-2, 2e-2)  # expected without blending
    thickness_stiffness: float = 0.02  # share of a change in the mask's thickness that is misfit
    sampling_allowance: float = 0.4  # of the misfit that leaving out the nearest key view adds
    rolls: int = 48
    run_of_rolls: int = 8
    peaks: int = 96  # of the sweep, from which starting poses are chosen
    starts_apart_deg: float = 17.0
    same_pose_deg: float = 10.0
    proposed: int = 2  # nearest training images that refinement starts from
    kept: int = 4  # distinct poses of each object
    kept_for_polish: int = 14


@dataclass(frozen=True)
class Confidence:
    """Set where the costs of right and wrong objects cross, on the same objects' renders."""

    least_odds: float = 0.1  # against the best, for a pose to be listed as an alternative
    even_cost: float = -10.5  # which other objects reach as often as the right one fails to
    # Unlike objects can share an outline, so a closer match than this is no further evidence.
    least_outline_misfit: float = 1e-3
    even_polished_cost: float = -18.0  # other objects stay above about -16
    even_hidden_cost: float = -14.0  # this and the next are set on LM-O's first 20 frames
    even_hidden_lead: float = 4.0
    start_bonus: float = 2.5  # a pose from the caller's start beats its equals beyond `least_odds`
    offset_cost: float = 1.0  # of keeping a mask whose outline the photograph shows elsewhere
    reading_cost: float = 0.5  # of reading a mask's parts otherwise than the photograph suggests


@dataclass(frozen=True)
class Occlusion:
    """Fitted on renders over clutter of the drill, mustard, airplane and featuretype, and on LM-O's
    first 20 frames."""

    # A polish that ends above this may have missed a hidden object. Wrong poses of blocky parts
    # reach -19, and nine in ten right poses of whole ones end below this.
    trigger_cost: float = -21.0
    trigger_visible: float = 0.995  # and so may one whose mask has gaps
    directions: str = "healpix:5"
    rolls: int = 24
    # Outline points, the tolerances of the steps, and how many poses go on.
    rounds: tuple[tuple[int, tuple[float, ...], int], ...] = (
        (24, (4.0, 3.0), 3600),
        (64, (3.0, 2.0), 1200),
        (128, (1.5, 1.0, 1.0), 600),
    )
    inner_points: int = 128
    shift: float = 0.3  # of the starts round the centred one, in RMS radii
    tolerance: float = 0.025  # in RMS radii of the mask: a point this far off counts half
    outline_weight: float = 12.0
    shading_weight: float = 1.3
    hidden_cost: float = 2.0  # per share of the outline's area that is hidden
    apart_deg: float = 17.0
    kept: int = 14


@dataclass(frozen=True)
class Pairing:
    """Set between the figures of rescaled and of mirrored copies of the benchmark's objects."""

    box_slack: float = 0.05  # of the radius: another tessellation, or a simplified copy, matches
    views: int = 10
    least_misfits: tuple[float, ...] = (3e-4, 1e-2, 3e-2)  # of outline, edges and texture
    margin: float = 0.5  # in cost, by which a mirrored or turned model must fit better
    differing: float = 0.07  # of the mean brightness, by which a pixel of two renders differs
    fewest_pixels: int = 12  # that differ, to judge by
    closer: float = 0.6  # the mirror image's residual in those pixels, over the model's
    same_outline: float = 0.01  # a mean misfit under this is the same object's
    other_outline: float = 0.02  # and over this, another's


REFINEMENT, CONFIDENCE, OCCLUSION, PAIRING = Refinement(), Confidence(), Occlusion(), Pairing()
