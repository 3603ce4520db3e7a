"""Upper bounds on requests, checked before anything is allocated or written."""

from .errors import EigenposeError

MAX_TRIANGLES = 20_000_000
MAX_TEXTURE_SIDE = 16_384
MAX_IMAGE_SIDE = 8_192
MAX_IMAGES = 10_000_000
MAX_VIEWS_IN_A_TURN = 1_000_000  # neighbours are then 1/40 pixel apart in the largest image
MAX_VIEW_VALUES = 2**28  # a view is traced and stored in one piece
MAX_SAMPLES = 1_024
MAX_LIGHTS_AT_ONCE = 64


def check_limit(what: str, value: int, limit: int, cure: str = "ask for fewer") -> None:
    """Refuse `value` past `limit`. `what` completes "<value> ...", as in "triangles in a.stl"."""
    if value > limit:
        raise EigenposeError(f"{value:,} {what} is over the limit of {limit:,}; {cure}.")
