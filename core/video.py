"""Reading a video or a folder of frames, and writing a video, one frame at a time."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .calibration import Calibration, CameraSource, load_calibration
from .capture import Capture, load_capture
from .errors import EigenposeError, EigenposeWarning
from .image_files import (
    IMAGE_SUFFIXES,
    MAX_PHOTOGRAPH_PIXELS,
    UPRIGHT,
    list_images,
    turned_upright,
    upright_axes,
)
from .limits import check_limit
from .replacing import Output, naming_write_errors

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

FOLDER_FPS = 30.0
_DEPTH_SUFFIXES = (*IMAGE_SUFFIXES, ".npy")
_SIGNATURE = "eigenpose track"
_TICK_S = Fraction(1, 90_000)
# A fragment for each frame leaves a file that plays, wherever the writing stops.
_FRAGMENTS = {"movflags": "frag_every_frame+empty_moov+default_base_moof"}
_MUXER_OPTIONS = {".mp4": _FRAGMENTS, ".mov": _FRAGMENTS, ".mkv": {"cluster_time_limit": "100"}}


class Frame(NamedTuple):
    time_s: float  # since the first frame
    capture: Capture


class Footage:
    """The upright frames of a video file, or of a folder of images in natural order.

    `depth` is a folder with an image for each frame, and `depth_scale` its metres per count.
    `fps` times frames that have no times of their own. `expected_frames` may be 0, for unknown.
    """

    def __init__(
        self,
        source: str | Path,
        camera: CameraSource | None = None,
        *,
        depth: str | Path | None = None,
        depth_scale: float | None = None,
        fps: float = FOLDER_FPS,
    ) -> None:
        if not 0 < fps < np.inf:
            raise EigenposeError(f"The frame rate must be above 0, not {fps}.")
        self._path, self._fps, self._depth_scale = Path(source), fps, depth_scale
        self._camera: Calibration | None = None if camera is None else load_calibration(camera)
        self._files = list_images(self._path) if self._path.is_dir() else []
        self._depths = [] if depth is None else list_images(Path(depth), _DEPTH_SUFFIXES)
        self.expected_frames = len(self._files)
        if not self._files:
            with _opened(self._path) as container:
                self.expected_frames = _pictures(container, self._path).frames
        if self._files and self._depths and len(self._depths) != len(self._files):
            raise EigenposeError(
                f"{source} has {len(self._files)} frames and {depth} has {len(self._depths)} depth "
                "images; they are paired in order, so there must be one for each frame."
            )

    def __iter__(self) -> Iterator[Frame]:
        for index, (time_s, image) in enumerate(self._images()):
            if self._depths and index == len(self._depths):
                raise EigenposeError(
                    f"{self._path} has more frames than the {index} depth images in "
                    f"{self._depths[0].parent}; there must be one for each frame."
                )
            depth = self._depths[index] if self._depths else None
            camera = None if isinstance(image, Capture) else self._camera
            yield Frame(
                time_s, load_capture(image, camera, depth=depth, depth_scale=self._depth_scale)
            )

    def _images(self) -> Iterator[tuple[float, Path | Capture]]:
        if self._files:
            yield from ((index / self._fps, file) for index, file in enumerate(self._files))
            return
        first, time_s = None, -1 / self._fps
        for index, frame in enumerate(_decoded(self._path)):
            if frame.pts is None:  # a bare stream, with no container to time it
                time_s += float(frame.duration * (frame.time_base or 0)) or 1 / self._fps
            else:
                first = frame.pts if first is None else first
                time_s = float((frame.pts - first) * (frame.time_base or 0))
            name, orientation = f"frame {index} of {self._path}", _orientation(frame)
            check_limit(f"pixels in {name}", frame.width * frame.height, MAX_PHOTOGRAPH_PIXELS)
            pixels = turned_upright(frame.to_ndarray(format="rgb24"), orientation)
            capture = Capture(pixels, name=name, lossy=True)
            if self._camera:
                lens = self._camera.lens(pixels.shape[1], pixels.shape[0], name, orientation)
                capture = replace(capture, lens=lens)
            yield max(time_s, 0), capture


@contextmanager
def _opened(path: Path) -> Iterator["InputContainer"]:
    import av
    from av.error import FFmpegError

    if not path.exists():
        raise EigenposeError(f"{path} does not exist; name a video, or a folder of frames.")
    try:
        # A playlist could otherwise send FFmpeg to the network.
        options = {"protocol_whitelist": "file"}
        container = av.open(str(path.absolute()), options=options)
    except FFmpegError as error:
        raise EigenposeError(
            f"{path} cannot be read as a video ({error.strerror}). An MP4 or MOV file whose "
            "recording or copying was cut short may lack its index, without which it cannot play."
        ) from None
    with container:
        yield container


def _pictures(container: "InputContainer", path: Path) -> Any:
    if (stream := container.streams.best("video")) is None:
        raise EigenposeError(f"{path} holds no pictures; name a video, or a folder of frames.")
    return stream


def _decoded(path: Path) -> Iterator["VideoFrame"]:
    """Every frame that can be decoded, with a warning at the end if some could not."""
    from av.error import FFmpegError

    with _opened(path) as container:
        stream, n_packets, n_frames, damaged = _pictures(container, path), 0, 0, False

        def packets() -> Iterator[Any]:
            nonlocal damaged
            try:
                yield from (packet for packet in container.demux(stream) if packet.size)
            except FFmpegError:
                damaged = True
            yield None  # for the frames that the decoder still holds

        for packet in packets():
            n_packets += packet is not None
            try:
                frames = stream.decode(packet)
            except FFmpegError:
                frames, damaged = [], True
            for frame in frames:
                frame.time_base, n_frames = stream.time_base, n_frames + 1
                yield frame
        if not n_frames:
            raise EigenposeError(f"No frame of {path} can be decoded; check that it plays.")
        if damaged or n_packets < stream.frames:
            message = f"{path} is damaged or cut short; {n_frames} of its frames could be read."
            warnings.warn(message, EigenposeWarning, stacklevel=2)


def _orientation(frame: "VideoFrame") -> int:
    """The EXIF orientation that does what the frame's display matrix asks."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return UPRIGHT
    # FFmpeg's matrix acts on rows (x, y, 1).
    axes = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].T.astype(float)
    return max(range(1, 9), key=lambda orientation: (upright_axes(orientation) * axes).sum())


def _is_overlay(path: Path) -> bool:
    try:
        with _opened(path) as container:
            tags = {key.lower(): value for key, value in container.metadata.items()}
    except EigenposeError:
        return False
    return tags.get("comment") == _SIGNATURE


_OVERLAY = Output("a video that eigenpose drew", _is_overlay)


class VideoWriter:
    """Writes H.264. Nothing at `path` is touched until the first frame, and only a video from
    this class is ever replaced. All frames are scaled to the first one's size."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        if self._path.suffix.lower() not in _MUXER_OPTIONS:
            raise EigenposeError(f"{path} must end in one of {', '.join(_MUXER_OPTIONS)}.")
        _OVERLAY.check(self._path)
        self._stream: Any = None
        self._last_tick = -1

    def write(self, srgb: np.ndarray, time_s: float) -> None:
        """Add a frame (y, x, 3) of uint8."""
        import av

        # Colour is stored for blocks of 2 x 2 pixels.
        even = np.pad(srgb, [(0, len(srgb) % 2), (0, srgb.shape[1] % 2), (0, 0)], mode="edge")
        frame = av.VideoFrame.from_ndarray(even, format="rgb24")
        self._last_tick = max(round(time_s / _TICK_S), self._last_tick + 1)
        frame.pts, frame.time_base = self._last_tick, _TICK_S
        with naming_write_errors(self._path):
            self._stream = self._stream or self._start(frame.width, frame.height)
            self._stream.container.mux(self._stream.encode(frame))

    def _start(self, width: int, height: int) -> Any:
        import av

        _OVERLAY.check(self._path)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        options = {**_MUXER_OPTIONS[self._path.suffix.lower()], "flush_packets": "1"}
        container = av.open(str(self._path.absolute()), "w", container_options=options)
        container.metadata["comment"] = _SIGNATURE
        settings = {"preset": "veryfast", "tune": "zerolatency", "crf": "20"}
        stream = container.add_stream("libx264", round(FOLDER_FPS), settings)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        stream.time_base = codec.time_base = _TICK_S
        return stream

    def close(self) -> None:
        if stream := self._stream:
            self._stream = None
            with naming_write_errors(self._path), stream.container as container:
                container.mux(stream.encode(None))
