import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from scipy import ndimage

from eigenpose.core import EigenposeError, linear_from_srgb, load_capture
from eigenpose.core.image_files import list_images

Y, X = np.mgrid[:90, :120]
ELL = ((abs(X - 40) < 12) & (abs(Y - 45) < 30)) | ((abs(X - 60) < 30) & (abs(Y - 66) < 9))
PHOTO = np.where(ELL[..., None], (200, 120, 60), (20, 30, 40)).astype(np.uint8)


def tagged(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def test_a_video_frame_is_not_copied_and_a_grey_one_gains_channels():
    assert load_capture(PHOTO, (100, 100, 60, 45)).srgb is PHOTO
    assert np.array_equal(load_capture(PHOTO[..., 0]).srgb, PHOTO[..., [0, 0, 0]])
    with pytest.raises(EigenposeError, match=r"\(3, 90, 120\); give \(y, x\)"):
        load_capture(PHOTO.transpose(2, 0, 1))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mask_follows_the_photographs_turn_whether_or_not_its_maker_did(tmp_path, orientation):
    Image.fromarray(PHOTO).save(path := tmp_path / "a.png", exif=tagged(orientation))
    upright = np.asarray(ImageOps.exif_transpose(Image.open(path)))[..., 0] == 200
    for mask in (ELL, upright):
        capture = load_capture(path, mask=mask, depth=mask * np.uint16(500))
        assert np.array_equal(capture.mask, upright)
        assert np.array_equal(capture.depth > 0, upright)


def test_depth_is_in_metres_with_holes_at_zero(tmp_path):
    Image.fromarray(ELL * np.uint16(7500)).save(tmp_path / "d.png")
    assert np.allclose(load_capture(PHOTO, depth=tmp_path / "d.png").depth, 7.5 * ELL)
    scaled = load_capture(PHOTO, depth=tmp_path / "d.png", depth_scale=1e-4)
    floats = load_capture(PHOTO, depth=np.where(ELL, 0.75, np.nan))
    assert np.allclose(scaled.depth, 0.75 * ELL) and np.allclose(floats.depth, 0.75 * ELL)
    for depth, reason in ((PHOTO, "is a picture"), (750.0 * ELL, "750 m away")):
        with pytest.raises(EigenposeError, match=reason):
            load_capture(PHOTO, depth=depth)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("pixels", [PHOTO, PHOTO[..., 0]], ids=["colour", "grey"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_camera_may_fill_only_the_low_bits_of_sixteen(tmp_path, suffix, pixels, bits):
    levels = np.rint(pixels / 255 * (2**bits - 1)).astype(np.uint16)
    cv2.imwrite(str(path := tmp_path / f"a.{suffix}"), np.atleast_3d(levels)[..., ::-1])
    for source in (path, levels):
        assert np.array_equal(load_capture(source).srgb, load_capture(pixels).srgb)


def linear_profile():
    """sRGB's primaries, with a tone curve of gamma 1."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    start = profile.index(b"para")
    curve = b"para" + struct.pack(">IHHI", 0, 0, 0, 1 << 16)
    return profile[:start] + curve + profile[start + len(curve) :]


def test_an_embedded_profile_or_gamma_is_obeyed(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    for options in ({"icc_profile": linear_profile()}, {"pnginfo": chunks}):
        Image.fromarray(PHOTO).save(tmp_path / "a.png", **options)
        assert np.allclose(load_capture(tmp_path / "a.png").linear, PHOTO / 255, atol=0.01)
    Image.fromarray(PHOTO).save(tmp_path / "a.png", icc_profile=b"damaged")
    assert np.array_equal(load_capture(tmp_path / "a.png").linear, linear_from_srgb(PHOTO))


def test_a_phones_heic_is_listed_and_read_upright(tmp_path):
    heif = pillow_heif.from_pillow(Image.fromarray(PHOTO))
    heif.save(tmp_path / "IMG_1.HEIC", quality=95, exif=tagged(6).tobytes())
    (path,) = list_images(tmp_path)
    capture = load_capture(path, mask=ELL)
    assert np.abs(capture.srgb.astype(int) - np.rot90(PHOTO, -1)).mean() < 2
    assert np.array_equal(capture.mask, np.rot90(ELL, -1))
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(EigenposeError, match=r"IMG_1\.HEIC cannot be read"):
        load_capture(path)


@pytest.mark.parametrize(("floor", "grain", "top"), [(0.02, 0, 1), (0, 0.03, 1), (0.2, 0.02, 0.8)])
def test_a_soft_mask_with_a_floor_is_cut_at_its_outline(floor, grain, top):
    soft = floor + (top - floor) * ndimage.gaussian_filter(ELL * 1.0, 1.5)
    soft = (soft + np.random.default_rng(0).normal(0, grain, ELL.shape)).clip(0, 1)
    for mask in (soft, np.rint(255 * soft).astype(np.uint8), 20 * (soft - 0.5)):
        assert np.abs(load_capture(PHOTO, mask=mask).mask - ELL).sum() < 0.02 * ELL.sum()
