import io

import cv2
import numpy as np
import pytest
from PIL import Image

from eigenpose.core.png import encode_png


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1), (5, 1, 3), (37, 50), (20, 31, 3), (300, 200, 4)])
def test_libpng_and_pillow_read_back_the_pixels(shape, dtype):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, True)[::-1]
    data = encode_png(pixels)
    Image.open(io.BytesIO(data)).verify()
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    in_order = decoded[..., [2, 1, 0, 3][: shape[2]]] if len(shape) == 3 else decoded
    assert decoded.dtype == dtype and np.array_equal(in_order, pixels)


def test_other_types_are_refused():
    with pytest.raises(TypeError, match="int32"):
        encode_png(np.zeros((2, 2), np.int32))
