"""The tracker's tuned constants.

All were fitted on rendered videos of twelve objects in front of LM-O's photographs, with and
without a second object passing in front. The benchmark reports on other objects and scenes.
"""

from dataclasses import dataclass

from ...alignment.refinement import Stage


@dataclass(frozen=True)
class Settings:
    # For many starting poses, then for a few near the prediction, then for the best of either.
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
        Stage(0.012, 96, 48, 0.2, reach=4, iterations=5, turn_rad=0.06, depth_spread=0.03),
        Stage(
            0.01, 128, 64, 0.2, iterations=8, turn_rad=0.08, inner_weight=0.35, depth_spread=0.02
        ),
    )
    # Of `agreement`'s measures, in their order, for fine poses and for coarse ones.
    weights: tuple[float, ...] = (3.5, 5.2, 2.6, 0, -3.7, 3.5, 0, 4.4, 5, 4.8, 0, 8, 0, 5.8)
    coarse_weights: tuple[float, ...] = (2.2, 3.6, 3, 0.2, -3.1, 3, 0, 9, 1.5, 4, 0, 8, 0, 4.8)
    rival_weights: tuple[float, ...] = (3.2, 4.8, 2.6, 0, -4.3, 4, 0, 3, 3, 6, 0, 8, 0, 13)
    memory_weight: float = 5.0
    flow_weight: float = 3.0  # of the share of matched patches that a pose explains
    match_weight: float = 0.6  # of one matched patch, in `refine`
    momentum: float = 0.9  # the share of the last motion that is predicted again
    surprise_rad: float = 0.12  # a turn from the prediction that costs a point of score
    most_surprise: float = 3.0
    near_starts: int = 6
    near_turn_rad: float = 0.2
    coasting: float = 0.8
    sudden_rad: float = 0.45
    sudden_radii: float = 0.8
    kept_share: float = 0.42
    regained_share: float = 0.72
    ample_quality: float = 12.5
    thinness_cost: float = 4.0
    confidence_slope: float = 0.9
    least_seen: float = 0.15
    doubtful_rate: float = 0.25
    audit_period: int = 96
    rough_radius: float = 80
    around_starts: int = 16
    wide_zoom: float = 0.07
    placed_share: float = 0.35
    wide_starts: int = 150
    wide_turn_rad: float = 0.85
    whole_starts: int = 600  # over every orientation
    finalists: int = 6
    doubt: float = 2.5  # the fall from the usual quality that starts a wide search
    usual_rate: float = 0.1
    brief_loss: int = 3  # frames for which a lost object is sought only near where it was
    challengers: int = 10  # look-alike poses tried in each frame
    challenge_gap: float = 3.0  # a rough pose this far behind is not finished
    flip_cost: float = 1.5  # what a look-alike must gain to be taken for a sudden turn
    settled_lead: float = 4.0
    hop_rad: float = 0.28
    motion_rate: float = 1.0
    distinct_rad: float = 0.07
    rival_handicap: float = 0.25  # a frame
    rival_memory: float = 0.85
    rival_lead: float = 1.5  # at which it takes over
    blur_rad: float = 0.08
    least_quality: float = 4.0
    least_given_quality: float = 2.5
    least_detected_quality: float = 11.0
    sure_detection: float = 0.6
    first_detection: int = 8
    detection_period: int = 32
    fine_radius: float = 150
    least_gain: float = 0.05
    still_pixels: float = 0.5  # motion below this is mostly noise
