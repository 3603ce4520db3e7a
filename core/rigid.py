"""Rigid transforms, and the exponential and logarithm of rotations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, overload

import numpy as np

from .errors import EigenposeError

_GENERATORS = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)


def _cross_matrix(vectors: np.ndarray) -> np.ndarray:
    return (vectors @ _GENERATORS).reshape(*vectors.shape, 3)


def _series(rotvec_rad: np.ndarray) -> tuple[np.ndarray, ...]:
    """The cross matrix, then sin(a) / a, (1 - cos a) / a^2 and (a - sin a) / a^3 of the angle."""
    angle = np.linalg.norm(rotvec_rad, axis=-1)[..., None, None]
    first, second = np.sinc(angle / np.pi), np.sinc(angle / (2 * np.pi)) ** 2 / 2
    small = angle < 1e-2  # where the quotient would lose its digits
    third = np.where(small, 1 / 6 - angle**2 / 120, (1 - first) / np.where(small, 1, angle**2))
    return _cross_matrix(rotvec_rad), first, second, third


def rotation_from_rotvec_rad(rotvec_rad: np.ndarray) -> np.ndarray:
    """Rotations (..., 3, 3) about each vector (..., 3), by its length."""
    cross, first, second, _ = _series(np.asarray(rotvec_rad, float))
    return np.eye(3) + first * cross + second * (cross @ cross)


def _translation_from_velocity(rotvec_rad: np.ndarray) -> np.ndarray:
    cross, _, second, third = _series(rotvec_rad)
    return np.eye(3) + second * cross + third * (cross @ cross)


@dataclass(frozen=True, eq=False)
class Rigid:
    """Transforms `x -> rotation @ x + translation`, with any leading batch axes.

    Name one for the frames that it joins, so that neighbours match in a product:
    `camera_from_world @ world_from_object`. Indexing and `len` work on the batch axes.
    """

    rotation: np.ndarray  # (..., 3, 3)
    translation: np.ndarray  # (..., 3)

    def __post_init__(self) -> None:
        rotation, translation = np.array(self.rotation, float), np.array(self.translation, float)
        if rotation.shape[-2:] != (3, 3) or translation.shape[-1:] != (3,):
            raise EigenposeError(
                "A rigid transform takes a rotation (..., 3, 3) and a translation (..., 3), not "
                f"{rotation.shape} and {translation.shape}."
            )
        if rotation.shape[:-2] != translation.shape[:-1]:
            shape = np.broadcast_shapes(rotation.shape[:-2], translation.shape[:-1])
            rotation = np.broadcast_to(rotation, (*shape, 3, 3))
            translation = np.broadcast_to(translation, (*shape, 3))
        rotation.flags.writeable = translation.flags.writeable = False
        vars(self).update(rotation=rotation, translation=translation)

    @classmethod
    def identity(cls, shape: tuple[int, ...] = ()) -> Self:
        return cls(np.eye(3), np.zeros((*shape, 3)))

    @classmethod
    def from_rotation(cls, rotation: np.ndarray, about: Any = (0, 0, 0)) -> Self:
        """Rotations that leave the point `about` where it is."""
        return cls(rotation, about - (rotation @ np.asarray(about)[..., None])[..., 0])

    @classmethod
    def from_translation(cls, translation: Any) -> Self:
        return cls(np.eye(3), translation)

    @classmethod
    def from_matrix(cls, matrix: Any) -> Self:
        """From homogeneous matrices (..., 4, 4), or their first three rows."""
        matrix = np.asarray(matrix, float)
        if matrix.shape[-2:] not in ((4, 4), (3, 4)):
            raise EigenposeError(f"A pose matrix has shape (..., 4, 4), not {matrix.shape}.")
        return cls(matrix[..., :3, :3], matrix[..., :3, 3])

    @classmethod
    def from_rotvec_rad(cls, rotvec_rad: Any, translation: Any = (0, 0, 0)) -> Self:
        return cls(rotation_from_rotvec_rad(rotvec_rad), translation)

    @classmethod
    def from_quaternion_xyzw(cls, xyzw: Any, translation: Any = (0, 0, 0)) -> Self:
        """From Hamilton quaternions (..., 4) of any length but zero, with the scalar last."""
        unit = xyzw / np.linalg.norm(xyzw, axis=-1, keepdims=True)
        cross = _cross_matrix(unit[..., :3])
        return cls(
            np.eye(3) + 2 * unit[..., 3, None, None] * cross + 2 * cross @ cross, translation
        )

    @classmethod
    def exp(cls, twist: Any) -> Self:
        """From twists (..., 6): a rotation vector in radians, then a linear velocity."""
        rotvec, velocity = np.split(np.asarray(twist, float), 2, axis=-1)
        translation = _translation_from_velocity(rotvec) @ velocity[..., None]
        return cls.from_rotvec_rad(rotvec, translation[..., 0])

    @classmethod
    def stack(cls, transforms: Sequence["Rigid"]) -> Self:
        """Along a new first axis."""
        return cls.from_matrix([each.as_matrix() for each in transforms] or np.empty((0, 4, 4)))

    @classmethod
    def concatenate(cls, transforms: Sequence["Rigid"]) -> Self:
        """Along the first axis."""
        return cls.from_matrix(np.concatenate([each.as_matrix() for each in transforms]))

    def as_matrix(self) -> np.ndarray:
        """Homogeneous matrices (..., 4, 4)."""
        matrix = np.zeros((*self.shape, 4, 4))
        matrix[..., :3, :3], matrix[..., :3, 3] = self.rotation, self.translation
        matrix[..., 3, 3] = 1
        return matrix

    def as_quaternion_xyzw(self) -> np.ndarray:
        """Unit Hamilton quaternions (..., 4), with the scalar last and not negative."""
        turn, back = self.rotation, self.rotation.swapaxes(-1, -2)
        trace = np.trace(turn, axis1=-2, axis2=-1)
        # Four times the quaternion's outer product, whose largest row keeps the most digits.
        outer = np.empty((*self.shape, 4, 4))
        outer[..., :3, :3] = turn + back + (1 - trace)[..., None, None] * np.eye(3)
        outer[..., 3, :3] = outer[..., :3, 3] = (turn - back)[..., (2, 0, 1), (1, 2, 0)]
        outer[..., 3, 3] = 1 + trace
        largest = np.diagonal(outer, axis1=-2, axis2=-1).argmax(axis=-1)
        row = np.take_along_axis(outer, largest[..., None, None], axis=-2)[..., 0, :]
        return row / np.copysign(np.linalg.norm(row, axis=-1, keepdims=True), row[..., 3:])

    def as_rotvec_rad(self) -> np.ndarray:
        """Vectors (..., 3) along the axes, as long as the angles, which are pi at most."""
        xyzw = self.as_quaternion_xyzw()
        half = np.arctan2(np.linalg.norm(xyzw[..., :3], axis=-1, keepdims=True), xyzw[..., 3:])
        return 2 * xyzw[..., :3] / np.sinc(half / np.pi)

    def log(self) -> np.ndarray:
        """Twists (..., 6): the inverse of `exp`."""
        rotvec = self.as_rotvec_rad()
        velocity = np.linalg.solve(_translation_from_velocity(rotvec), self.translation[..., None])
        return np.concatenate([rotvec, velocity[..., 0]], axis=-1)

    def inverse(self) -> "Rigid":
        back = self.rotation.swapaxes(-1, -2)
        return Rigid(back, -(back @ self.translation[..., None])[..., 0])

    def scaled(self, factor: float) -> "Rigid":
        """The same transforms where every length is `factor` times as large a number."""
        return Rigid(self.rotation, factor * self.translation)

    @overload
    def __matmul__(self, other: "Rigid") -> "Rigid": ...
    @overload
    def __matmul__(self, other: np.ndarray) -> np.ndarray: ...
    def __matmul__(self, other: Any) -> Any:
        """Compose with transforms, or move points (..., 3). Batch axes broadcast."""
        if isinstance(other, Rigid):
            return Rigid(self.rotation @ other.rotation, self @ other.translation)
        if not self.shape:
            return other @ self.rotation.T + self.translation
        return (self.rotation @ np.asarray(other)[..., None])[..., 0] + self.translation

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch axes."""
        return self.translation.shape[:-1]

    def __len__(self) -> int:
        return len(self.translation[..., 0])

    def __bool__(self) -> bool:
        """True, as any object is, so that `pose or other` does not ask a single one's length."""
        return True

    def __iter__(self) -> Iterator["Rigid"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> "Rigid":
        batch, every = index if isinstance(index, tuple) else (index,), slice(None)
        return Rigid(self.rotation[*batch, every, every], self.translation[*batch, every])
