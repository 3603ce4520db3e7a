"""The tracker's tuned constants.

All were fitted on rendered videos of twelve objects in front of LM-O's photographs, and of the
six that `benchmarks/track.py --tuning` draws, with and without an object passing in front. The
weights of the measures are those with which a softmax best picks the right pose among 48.

A pose's *quality* is the weighted sum of its measures: about 16 for a clear view of a true model,
and 4 for a pose on clutter. Its *score* adds the agreement with earlier frames.
"""

from dataclasses import dataclass

from ...alignment.refinement import Stage

_FINEST = Stage(
    0.01, 128, 64, 0.2, iterations=8, turn_rad=0.055, inner_weight=0.35, depth_spread=0.02
)


@dataclass(frozen=True)
class Settings:
    # Refinement: of many starts, of a few near the prediction, of the best, and of its probes.
    wide: tuple[Stage, ...] = (
        Stage(0.06, 32, 0, 0.0, turn_rad=0.2, depths=24, depth_spread=0.15),
        Stage(0.033, 32, 16, 0.0, reach=5, turn_rad=0.2, depths=24, depth_spread=0.1),
        Stage(0.025, 48, 24, 0.0, reach=5, depths=24),
    )
    near: tuple[Stage, ...] = (
        Stage(0.05, 48, 16, 0.0, reach=4.5, iterations=5, turn_rad=0.08, match_spread=2.0),
        Stage(0.02, 64, 32, 0.0, reach=4.5, iterations=5, turn_rad=0.06, match_spread=1.5),
    )
    fine: tuple[Stage, ...] = (
        Stage(0.012, 96, 48, 0.2, reach=4, iterations=5, turn_rad=0.045, depth_spread=0.03),
        _FINEST,
    )
    probe: tuple[Stage, ...] = (
        Stage(0.02, 64, 32, 0.0, reach=4.5, turn_rad=0.05, depth_spread=0.03),
        _FINEST._replace(iterations=6),
    )
    fine_radius: float = 150  # pixels: a larger object is shrunk
    rough_radius: float = 80  # the same, for a wide search

    # Of `agreement`'s measures, in their order. Those of rivals were raised by hand where a small
    # part, such as a handle, tells two poses apart.
    weights: tuple[float, ...] = (3.5, 5.2, 2.6, 0, -3.7, 3.5, 0, 4.4, 5, 4.8, 0, 8, 0, 5.8)
    coarse_weights: tuple[float, ...] = (2.2, 3.6, 3, 0.2, -3.1, 3, 0, 9, 1.5, 4, 0, 8, 0, 4.8)
    rival_weights: tuple[float, ...] = (3.2, 4.8, 2.6, 0, -2.5, 4, 0, 3, 3, 6, 0, 8, 0, 16)
    memory_weight: float = 5.0
    flow_weight: float = 3.0  # of the share of the surface's patches that a pose explains
    match_weight: float = 0.6  # of one matched patch, in `refine`
    blur_rad: float = 0.08  # the turn between frames that halves the trust in flow

    # Motion.
    momentum: float = 0.95  # the share of it that is predicted again
    motion_rate: float = 0.8  # of learning it
    coasting: float = 0.8  # the share of it that is kept through a frame of loss
    free_rad: float = 0.08  # a turn from the prediction that costs nothing
    surprise_rad: float = 0.08  # each further one that costs a point of score
    most_surprise: float = 3.0

    # Following.
    near_starts: int = 6
    near_turn_rad: float = 0.2
    probe_rad: float = 0.17
    blend: float = 0.7  # the fall in score that makes a pose e times less likely
    blend_rad: float = 0.2

    # Searching more widely.
    doubt: float = 2.5  # the fall from the usual quality that calls for it
    wide_starts: int = 150
    wide_turn_rad: float = 0.85
    wide_zoom: float = 0.07
    placed_share: float = 0.35  # of the starts, that are refined once slid into place
    around_starts: int = 16
    whole_starts: int = 400  # over every orientation, at each of up to three distances
    whole_zoom: float = 0.2  # the logarithm of their ratio
    zoom_rate: float = 0.15  # the share of that for each frame of loss
    finalists: int = 6
    audit_period: int = 96  # frames between searches of the whole frame, while all seems well
    resumed_flow: float = 0.3  # the share of its old patches by which a lost object is known
    brief_loss: int = 3  # frames for which a lost object is sought only near where it was

    # Rivals.
    challengers: int = 10  # look-alike poses tried in every other frame
    challenge_gap: float = 3.0  # a rough pose this far behind is not finished
    distinct_rad: float = 0.07
    rival_handicap: float = 0.25  # a frame
    rival_memory: float = 0.85
    rival_lead: float = 0.8  # at which it takes over
    settled_lead: float = 5.0  # more, if it has the same outline but is `hop_rad` away
    hop_rad: float = 0.28
    flip_cost: float = 1.5  # what a look-alike must gain to be taken for a sudden turn
    clear_quality: float = 10.0  # below this, the model is too crude to judge rivals by

    # The quality below which the object is lost.
    least_quality: float = 4.0
    kept_share: float = 0.34  # of the usual quality, for a pose that follows from the last
    regained_share: float = 0.66  # for one that does not
    clutter_quality: float = 9.0  # but no less than clutter reaches, or else the usual quality
    ample_quality: float = 12.0  # and no more than this
    thinness_cost: float = 4.0  # more, for a flat part seen edge on
    leap_cost: float = 2.0  # more, for each radius that it cannot well have travelled
    sudden_rad: float = 0.45  # from the prediction: such a pose does not follow from the last
    sudden_radii: float = 0.8
    least_seen: float = 0.15  # of the surface
    confidence_slope: float = 0.9  # of its logit, for each point of quality
    usual_rate: float = 0.1  # of learning the usual quality
    doubtful_rate: float = 0.25  # times that and the colours' rates, in a doubtful frame

    # Starting.
    least_given_quality: float = 2.5  # of a user's pose
    least_sure_quality: float = 7.0  # of a sure detection
    least_detected_quality: float = 11.0  # of any other detection
    least_unsure_radius: float = 30  # pixels, of such a detection
    sure_detection: float = 0.6
    first_detection: int = 8  # frames of loss before the detector is asked
    detection_period: int = 32

    # Reporting.
    still_pixels: float = 0.5  # motion of the outline below this is mostly noise
    least_gain: float = 0.05  # the share of such motion that is reported
