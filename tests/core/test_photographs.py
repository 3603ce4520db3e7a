import numpy as np
import pytest
from PIL import Image

from eigenpose.core import load_capture
from eigenpose.core.image_files import natural_key
from eigenpose.core.photographs import cut_out, read_photograph
from eigenpose.render import render_dataset
from eigenpose.scenes import EigenposeError, make_scene

Y, X = np.mgrid[:90, :120]
ELL = ((abs(X - 40) < 12) & (abs(Y - 45) < 30)) | ((abs(X - 60) < 30) & (abs(Y - 66) < 9))
LINEAR_188 = 0.5029  # sRGB level 188


def pick_object(image, mask=None):
    return cut_out(load_capture(image, mask=mask))


def save(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def on(background, level=188):
    return np.where(ELL, level, background).astype(np.uint8)


def iou(mask, truth=ELL):
    return ((mask > 0.5) & truth).sum() / ((mask > 0.5) | truth).sum()


def clutter():
    return np.kron(np.random.default_rng(0).integers(0, 255, (9, 12)), np.ones((10, 10), int))


@pytest.mark.parametrize("mode", ["L", "RGB", "P", "RGBA", "I;16"])
def test_every_kind_of_png_gives_the_same_linear_light(tmp_path, mode):
    wide = Image.fromarray(on(0).astype(np.uint16) * 257)
    (wide if mode == "I;16" else Image.fromarray(on(0)).convert(mode)).save(tmp_path / "a.png")
    image, mask = read_photograph(tmp_path / "a.png")
    assert np.allclose(image[ELL], LINEAR_188, atol=1e-4) and not image[~ELL].any()
    assert np.array_equal(mask, ELL)


def test_a_sideways_jpeg_is_turned_upright_and_its_ringing_ignored(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown turned a quarter clockwise
    path = save(tmp_path / "a.JPG", np.rot90(on(0)), exif=exif, quality=75)
    assert iou(read_photograph(path).mask) > 0.97


@pytest.mark.parametrize(("level", "grain"), [(25, 3), (45, 8), (0, 12)])
def test_a_grainy_dark_background_is_removed_and_dark_print_kept(level, grain):
    noisy = on(level) + np.random.default_rng(0).normal(0, grain, ELL.shape)
    noisy[30:34, 36:42] = level
    noisy[5:7, 100:102] = 255  # dust
    image, mask = pick_object(noisy.clip(0, 255).astype(np.uint8))
    assert iou(mask) > 0.98 and mask[31, 38] == 1 and image[5, 100] == 0


def test_a_large_photograph_keeps_its_size_and_outline():
    large = np.kron(on(25), np.ones((19, 19), np.uint8))[:-4, :-1]
    image, mask = pick_object(large)
    assert iou(mask, large > 25) > 0.99 and np.allclose(image[400:500, 700], LINEAR_188, atol=1e-4)


@pytest.mark.parametrize("model", ["sample:bracket", "sample:mug"])
def test_an_outline_on_black_is_within_a_tenth_of_a_pixel_of_the_true_one(model):
    dataset = render_dataset(make_scene(model, views="random:12"))
    excess = outline = 0
    for view in range(len(dataset)):
        image, truth = dataset[view]["image"], dataset[view]["mask"]
        excess += (pick_object(image).mask - truth).sum()
        outline += np.hypot(*np.gradient(truth)).sum()
    assert abs(excess / outline) < 0.1


@pytest.mark.parametrize("white", [1, 255])
def test_a_mask_or_alpha_picks_the_object_out_of_clutter(tmp_path, white):
    photo = save(tmp_path / "a.png", on(clutter()))
    by_mask = read_photograph(photo, save(tmp_path / "m.png", on(0, white)))
    by_alpha = read_photograph(save(tmp_path / "b.png", np.dstack([on(clutter()), on(0, 255)])))
    for image, mask in (by_mask, by_alpha):
        assert np.array_equal(mask, ELL) and np.allclose(image, LINEAR_188 * ELL, atol=1e-4)


def test_a_mask_does_not_dim_edges_that_are_already_on_black():
    cover = ELL * np.where(X == 29, 0.5, 1).astype(np.float32)
    assert np.allclose(pick_object(0.6 * cover, cover).image, 0.6 * cover)


@pytest.mark.parametrize(
    ("pixels", "mask", "reason"),
    [
        (on(255), None, "no plain dark background"),
        (on(clutter()), None, "no plain dark background"),
        (on(0, 0), None, "is empty"),
        (on(30, 30), None, "is empty"),
        (on(255), on(0, 0), "is empty"),
        (on(255), on(255, 0), "inverted"),
        (on(255), on(0)[:50], "is 120x50 and the image 120x90"),
    ],
)
def test_a_photograph_without_a_clear_object_is_refused(tmp_path, pixels, mask, reason):
    mask = None if mask is None else save(tmp_path / "m.png", mask)
    with pytest.raises(EigenposeError, match=reason) as refusal:
        read_photograph(save(tmp_path / "a.png", pixels), mask)
    assert "a.png" in str(refusal.value)


def test_a_file_cut_short_is_named(tmp_path):
    path = save(tmp_path / "a.png", on(clutter()))
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(EigenposeError, match=r"a\.png cannot be read"):
        read_photograph(path)


def test_real_turntable_photographs_are_taken_and_a_dim_cluttered_room_is_not(data):
    for path in (data / "photos/coil-100").glob("*/*.png"):
        bright = np.asarray(Image.open(path)).max(axis=2) > 130
        mask = read_photograph(path).mask
        assert (mask[bright] > 0).mean() > 0.99 and mask[0, 0] == 0 and 0.2 < mask.mean() < 0.9
    with pytest.raises(EigenposeError, match="no plain dark background"):
        read_photograph(data / "photos/lmo/test/000002/rgb/000003.png")


@pytest.mark.parametrize(
    "names",
    [
        ["obj2__5", "obj2__10", "OBJ2__100", "obj10__0"],
        ["a7.25", "a7.5", "a10"],
        ["a_-10", "a_-5", "a_0"],
        ["shot-1", "shot-2", "shot-10"],
    ],
)
def test_names_sort_by_their_numbers(names):
    assert sorted(reversed(names), key=natural_key) == names
