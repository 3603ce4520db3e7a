"""The constants that trade a stage's picture against its cost."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """Set on five table scenes of real models (seeds 0 and 7), against Mitsuba and Cycles."""

    soft_texel: float = 2.0  # pixels that a texel of a soft light's shadow map spans
    sharp_texel: float = 0.8  # and of a small lamp's
    most_soft_texels: int = 512  # a side
    most_sharp_texels: int = 2048
    cluster_size: float = 1.5  # texels within which a shadow caster's vertices merge
    soft_lift: float = 0.75  # texels above its surface from which a point looks for a light
    sharp_lift: float = 1.05
    texture_side: int = 4  # the most that is kept of a model's texture, in sides of the frame
    most_lamps: int = 4
    lamp_width_rad: float = 0.017  # the standard deviation that each is taken to have
    least_lamp_share: float = 0.03  # of all the light, for a lamp to get a shadow map of its own
    n_highlights: int = 16
    highlight_contrast: float = 3.0  # over the map's mean, for a patch to count as bright
    least_lobe: float = 1.5  # highlights' widths: a narrower reflection would show them one by one
    even_share: float = 0.35  # of the soft lights, spread evenly and not by brightness
    floor_openness: float = 0.8  # the share of the sky that the floor near an object sees
    own_shade: float = 0.6  # the share of what hides an object's sky that is the object itself


TUNING = Tuning()
