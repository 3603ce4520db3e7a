"""Videos and folders of frames, against files that FFmpeg itself writes."""

from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from eigenpose.core import EigenposeError, EigenposeWarning, Lens
from eigenpose.core.video import Footage, VideoWriter


def picture(index=0):
    """48 x 64, with a red top left corner and a brightness that tells its number."""
    pixels = np.full((48, 64, 3), 40 + 5 * index, np.uint8)
    pixels[:16, :16] = 255, 0, 0
    return pixels


def record(path, times_ms, turn=None, noise=0, **options):
    rng = np.random.default_rng(0)
    with av.open(str(path), "w", container_options=options) as container:
        stream = container.add_stream("libx264", 25, {"crf": "10"})
        stream.codec_context.width, stream.codec_context.height = 64, 48
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for index, time_ms in enumerate(times_ms):
            grain = rng.integers(0, noise + 1, (48, 64, 1), np.uint8)
            frame = av.VideoFrame.from_ndarray(picture(index) + grain, format="rgb24")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize("name", ["12:30 clip.mp4", "clip.mkv"])
def test_frames_come_in_order_with_their_own_uneven_times(tmp_path, name):
    frames = list(Footage(record(tmp_path / name, [500, 540, 600, 610, 900])))
    assert [frame.time_s for frame in frames] == pytest.approx([0, 0.04, 0.1, 0.11, 0.4])
    for index, frame in enumerate(frames):
        assert np.median(abs(frame.capture.srgb - picture(index).astype(int))) <= 2


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_phones_rotation_tag_turns_the_frame_upright(tmp_path, degrees, mirrored):
    (frame,) = Footage(record(tmp_path / "clip.mov", [0], (degrees, mirrored)))
    wanted = np.rot90(picture(), degrees // 90)[:, :: -1 if mirrored else 1]
    assert abs(frame.capture.srgb - wanted.astype(int)).mean() < 4


def test_a_calibration_of_the_stored_frame_turns_with_it(tmp_path):
    stored = Lens(64, 48, 100, 110, 30, 20)
    (frame,) = Footage(record(tmp_path / "clip.mp4", [0], (-90, False)), stored)
    assert frame.capture.lens == Lens(48, 64, 110, 100, 47 - 20, 30)


def test_a_cut_video_gives_its_frames_so_far_and_says_so(tmp_path):
    path = record(tmp_path / "clip.mp4", range(0, 1200, 40), noise=60, movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.warns(EigenposeWarning, match="cut short"):
        assert 15 <= len(list(Footage(path))) < 30


def test_a_folder_is_read_in_natural_order_with_its_depth(tmp_path):
    for folder in ("rgb", "depth"):
        (tmp_path / folder).mkdir()
    for number in (1, 2, 10):
        Image.fromarray(picture(number)).save(tmp_path / f"rgb/f{number}.png")
        depth = np.full((48, 64), 100 * number, np.uint16)
        Image.fromarray(depth).save(tmp_path / f"depth/{number:03}.png")
    frames = list(Footage(tmp_path / "rgb", depth=tmp_path / "depth", fps=10))
    seen = [(time_s, each.srgb[-1, -1, 0], each.depth[0, 0]) for time_s, each in frames]
    np.testing.assert_allclose(seen, [(0, 45, 0.1), (0.1, 50, 0.2), (0.2, 90, 1)], rtol=1e-6)
    (tmp_path / "depth/002.png").unlink()
    with pytest.raises(EigenposeError, match=r"3 frames .* 2 depth"):
        Footage(tmp_path / "rgb", depth=tmp_path / "depth")


def test_what_is_no_video_is_named(tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(EigenposeError, match=r"notes.mp4 cannot be read as a video"):
        Footage(tmp_path / "notes.mp4")
    with pytest.raises(EigenposeError, match=r"gone.mp4 does not exist"):
        Footage(tmp_path / "gone.mp4")


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_a_written_video_keeps_its_times_and_plays_before_it_is_closed(tmp_path, suffix):
    path, times = tmp_path / f"overlay{suffix}", np.cumsum([0, *[0.04, 0.1] * 10])
    with closing(VideoWriter(path)) as writer:
        for index, time_s in enumerate(times):
            writer.write(picture(index)[:47, :63], time_s)
        (killed := tmp_path / f"killed{suffix}").write_bytes(path.read_bytes())
    assert [frame.time_s for frame in Footage(path)] == pytest.approx(times, abs=1e-3)
    assert len(list(Footage(killed))) >= len(times) - 3
    VideoWriter(killed)  # it is known as ours


def test_only_a_video_of_ours_is_replaced(tmp_path):
    with pytest.raises(EigenposeError, match="never replaced"):
        VideoWriter(record(tmp_path / "holiday.mp4", [0]))
