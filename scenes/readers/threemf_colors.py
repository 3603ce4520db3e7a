"""The properties of 3MF's materials extension: colours, textures, mixtures and layers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...core.color import DEFAULT_COLOR, linear_from_srgb, srgb_from_linear
from ..model import Model, Parameter, Texture, Wrap
from .assembly import Finish, painted
from .textures import Sampled, Textures

_WRAPS: dict[str, Wrap] = {"mirror": "mirror", "clamp": "clamp", "none": "clamp"}


def numbers(rows: list[str], dtype: type = float) -> np.ndarray:
    """Rows of numbers, (n_rows, n_columns), in any locale."""
    return np.loadtxt([row.replace(",", ".").replace("\n", " ") for row in rows], dtype, ndmin=2)


class _Layer(NamedTuple):
    """A property group at the corners of some faces. Its colour multiplies its image, if any."""

    rgba: np.ndarray  # (n, 3 corners, 4), linear
    display: np.ndarray  # (n, 2): roughness and metalness, NaN for none
    image: Sampled | None = None
    uv: np.ndarray | None = None
    backing: np.ndarray | None = None  # (3,): the colour that shows through the image's alpha


def _over(under: _Layer, layer: _Layer, method: str) -> _Layer:
    display = np.where(np.isnan(layer.display), under.display, layer.display)
    if method == "multiply":
        top = layer if layer.image else under
        return top._replace(rgba=under.rgba * layer.rgba, display=display)
    if layer.image:
        return layer._replace(display=display, backing=under.rgba[..., :3].mean(axis=(0, 1)))
    alpha = layer.rgba[..., 3:]
    top = layer if (alpha == 1).all() else under
    return top._replace(rgba=alpha * layer.rgba + (1 - alpha) * under.rgba, display=display)


class Palette:
    """The property groups among one model part's resources."""

    def __init__(
        self, resources: dict[str, Any], content: Callable[[str], bytes], textures: Textures
    ) -> None:
        self._resources, self._content, self._textures = resources, content, textures

    def _colors(self, group: Any) -> np.ndarray:
        """A group's colours, (n, 4)."""
        if group.get("matid") is None:
            codes = group.xpath("*/@displaycolor | */@color")
            rgba = np.array([list(bytes.fromhex(f"{c.strip()}FF"[1:9])) for c in codes], np.uint8)
            return np.c_[linear_from_srgb(rgba[:, :3]), rgba[:, 3] / 255]
        chosen = numbers([group.get("matindices")], int)[0]
        shares = np.zeros((len(group), len(chosen)))
        for row, composite in zip(shares, group, strict=True):
            given = numbers([composite.get("values")])[0, : len(row)]
            row[: len(given)] = given
        shares[~shares.any(axis=1)] = 1
        bases = self._colors(self._resources[group.get("matid")])[chosen]
        return shares / shares.sum(axis=1, keepdims=True) @ bases

    def _display(self, group: Any, entries: np.ndarray) -> np.ndarray:
        rows = []
        for each in self._resources.get(group.get("displaypropertiesid", ""), ()):
            if each.tag.endswith("pbmetallic"):
                rows.append(f"{each.get('roughness', 1)} {each.get('metallicness', 0)}")
            elif each.tag.endswith("pbspecular"):
                rows.append(f"{1 - numbers([each.get('glossiness', '0')]).item()} nan")
        return numbers(rows or ["nan nan"]).take(entries[:, 0], axis=0, mode="clip").clip(0, 1)

    def _layer(self, group: Any, entries: np.ndarray) -> _Layer:
        """`entries` (n, 3 corners) index the group."""
        display = self._display(group, entries)
        if (ids := group.get("pids")) is not None:
            ids, methods = ids.split(), group.get("blendmethods", "").split()
            rows = [(each.get("pindices").split() + ["0"] * len(ids))[: len(ids)] for each in group]
            chosen = np.array(rows, int)[entries]
            result, *rest = (
                self._layer(self._resources[each], chosen[..., i]) for i, each in enumerate(ids)
            )
            on_material = not self._resources[ids[0]].tag.endswith(("colorgroup", "2dgroup"))
            methods = ["mix"] * on_material + methods[on_material:] + ["mix"] * len(rest)
            for layer, method in zip(rest, methods, strict=False):
                result = _over(result, layer, method)
            return result._replace(display=np.where(np.isnan(display), result.display, display))
        if (image := self._resources.get(group.get("texid", ""))) is not None:
            uv = numbers([f"{each.get('u')} {each.get('v')}" for each in group])[entries]
            u, v = image.get("tilestyleu"), image.get("tilestylev")
            wrap = _WRAPS.get(u, "repeat"), _WRAPS.get(v, "repeat")
            name, nearest = image.get("path").strip("/"), image.get("filter") == "nearest"
            sampled = Sampled(name, self._content(name), wrap, nearest)
            return _Layer(np.ones((*entries.shape, 4)), display, sampled, uv)
        if group.xpath("*/@displaycolor | */@color | @matid"):
            return _Layer(self._colors(group)[entries], display)
        return _Layer(np.full((*entries.shape, 4), DEFAULT_COLOR), display)

    def _texture(self, layer: _Layer) -> Texture | None:
        if not layer.image or not (texture := self._textures.color(layer.image)):
            return None
        if layer.backing is None or not (channel := self._textures.alpha(layer.image)):
            return texture
        alpha = channel.texture.srgb / np.float32(255)
        mixed = alpha * linear_from_srgb(texture.srgb) + (1 - alpha) * layer.backing
        return Texture(srgb_from_linear(mixed), texture.wrap, texture.nearest)

    def paint(self, mesh: Model, item: Any, triangles: list[Any]) -> Model:
        choices = []
        for triangle in triangles:
            first = triangle.get("p1") or item.get("pindex", 0)
            group = triangle.get("pid") or item.get("pid", -1)
            choices.append([group, first, triangle.get("p2", first), triangle.get("p3", first)])
        groups, entries = np.split(np.array(choices, np.int64), [1], axis=1)
        n, finishes = len(groups), [Finish()]
        colors, uv = np.full((n, 3, 3), DEFAULT_COLOR, np.float32), np.zeros((n, 3, 2))
        ids, display = np.zeros(n, int), np.full((2, n), np.nan, np.float32)
        for number in np.unique(groups[groups >= 0]):
            group, faces = self._resources.get(str(number)), groups[:, 0] == number
            if group is None:
                continue
            layer = self._layer(group, entries[faces])
            texture, display[:, faces] = self._texture(layer), layer.display.T
            if texture or not layer.image:
                colors[faces] = layer.rgba[..., :3]
            if texture:
                uv[faces], ids[faces] = layer.uv, len(finishes)
                finishes.append(Finish(texture=texture))
        roughness, metalness = (None if np.isnan(row).all() else Parameter(row) for row in display)
        mesh = painted(replace(mesh, uv=uv), finishes, ids)
        return replace(mesh, colors=colors, roughness=roughness, metalness=metalness)
