"""From a recipe and a number to a stage. Each depends on nothing but those."""

from dataclasses import asdict
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...core.image_files import IMAGE_SUFFIXES
from ...core.rigid import Rigid
from ..model import Model, Texture
from .bodies import Body
from .catalog import Catalog
from .finishes import class_palette, log_uniform, random_finish
from .floors import random_floor, read_floor
from .layouts import Prop, floating, on_table
from .map_files import MAP_SUFFIXES
from .piles import piled
from .recipe import Recipe
from .shapes import random_shape
from .skies import random_sky, read_environment, turned
from .sprites import Sprite, draw_sprite
from .stage import Finish, Floor, Instance, Stage
from .supplies import load_supply
from .viewpoints import Spheres, check_distance, random_camera

STAGING_VERSION = 2  # raise it when the same recipe would give other images
# Generated distractors recur in other sizes and materials, and give way to new ones in turn.
_SHAPES_IN_USE, _ARRANGEMENTS_A_SHAPE = 24, 2
_SHAPE_PIECES = 10
_DISTRACTOR_SIZE = (0.6, 1.8)
# Each subject has its own random numbers, so that a change of lamps leaves the objects in place.
_SUBJECTS = ("shapes", "files", "objects", "poses", "finishes", "cameras", "sky", "floor", "sensor")


@lru_cache(2 * _SHAPES_IN_USE)
def _generated_shape(number: int, seed: int) -> Model:
    return random_shape([number, _SUBJECTS.index("shapes"), seed])


@lru_cache(2 * _SHAPES_IN_USE)
def _generated_body(number: int, seed: int, least_neighbor: float) -> Body:
    return Body(_generated_shape(number, seed), least_neighbor, _SHAPE_PIECES)


@lru_cache(2 * _SHAPES_IN_USE)
def _generated_sprite(number: int, seed: int) -> Sprite:
    return draw_sprite(_generated_shape(number, seed), np.random.default_rng([number, seed]))


def _shapes_in_use(arrangement: int) -> range:
    first = arrangement // _ARRANGEMENTS_A_SHAPE
    return range(first, first + _SHAPES_IN_USE)


class Stager:
    """Makes a recipe's stages, from any thread. Making it refuses whatever could fail later."""

    def __init__(self, catalog: Catalog, recipe: Recipe) -> None:
        check_distance(recipe, catalog)
        self.catalog, self.recipe = catalog, recipe
        own, classes = catalog.distractors, catalog.classes
        self._distractor_radii = None  # where the user's keep their size
        if recipe.distractor_size or not own:
            sizes = recipe.distractor_size or _DISTRACTOR_SIZE
            self._distractor_radii = [catalog.middling_radius * size for size in sizes]
        others = self._distractor_radii or [model.radius for model in own]
        least = min(*others, *(model.radius for model in classes.values()))
        self._classes = {n: Body(model, least / model.radius) for n, model in classes.items()}
        self._least_beside_distractor = least / max(others)
        self._distractors = [Body(model, self._least_beside_distractor) for model in own]
        self._palette = class_palette(classes.values(), recipe.look_alikes)
        supply = partial(load_supply, n_arrangements=recipe.n_arrangements)
        self._skies = self._floors = None
        if folder := recipe.environments:
            self._skies = supply(
                folder, MAP_SUFFIXES, read_environment, None, rng=self.rng("files", 0)
            )
        if folder := recipe.backgrounds:
            check = partial(read_floor, side=8)
            self._floors = supply(
                folder, IMAGE_SUFFIXES, read_floor, check, rng=self.rng("files", 1)
            )

    def settings(self) -> dict[str, Any]:
        """All that decides the stages, as plain data without a path."""
        catalog = self.catalog
        return {
            "models": {
                str(number): {"name": model.name, "hash": model.full_digest, "up": model.up}
                for number, model in catalog.classes.items()
            },
            "unit": catalog.unit,
            "distractor_models_hash": [[m.full_digest, m.up] for m in catalog.distractors],
            "environments_hash": self._skies and self._skies.digest,
            "backgrounds_hash": self._floors and self._floors.digest,
            "lens": asdict(self.recipe.lens),
            **self.recipe.settings(),
        }

    def rng(self, subject: str, number: int) -> np.random.Generator:
        return np.random.default_rng([number, _SUBJECTS.index(subject), self.recipe.seed])

    def stage(self, arrangement: int) -> Stage:
        """With all its cameras, even those past the recipe's last image."""
        recipe, rng = self.recipe, partial(self.rng, number=arrangement)
        ids, props = self._props(arrangement)
        poses, finishes = self._poses(props, rng("poses")), rng("finishes")
        instances = tuple(
            Instance(
                prop.body.model, pose, id_, self._finish(prop.body.model, id_, finishes), prop.scale
            )
            for id_, prop, pose in zip(ids, props, poses, strict=True)
        )
        centers, radii = np.array([p.center for p in props]), np.array([p.radius for p in props])
        spheres, cameras = (
            Spheres(poses @ centers, radii, int(np.count_nonzero(ids))),
            rng("cameras"),
        )
        views = [
            random_camera(spheres, recipe, cameras) for _ in range(recipe.views_per_arrangement)
        ]
        floor, sky = self._floor(arrangement, spheres), self._sky(arrangement)
        return Stage(instances, floor, sky, recipe.lens, Rigid.stack(views))

    def _props(self, arrangement: int) -> tuple[list[int], list[Prop]]:
        """Classes come in turn, so that they stay balanced, but one in four is drawn freely."""
        recipe, numbers, rng = self.recipe, list(self._classes), self.rng("objects", arrangement)
        count, others = (rng.integers(a, b + 1) for a, b in (recipe.objects, recipe.distractors))
        dealt = np.resize(rng.permutation(numbers), count)
        ids = np.where(rng.random(count) < 0.25, rng.choice(numbers, count), dealt).tolist()
        props = [Prop(self._classes[number]) for number in ids]
        props += [
            self._distractor(arrangement, rng) for _ in range(others if count else max(others, 1))
        ]
        return ids + [0] * (len(props) - len(ids)), props

    def _distractor(self, arrangement: int, rng: np.random.Generator) -> Prop:
        if own := self._distractors:
            body = own[rng.integers(len(own))]
        else:
            number = _shapes_in_use(arrangement)[rng.integers(_SHAPES_IN_USE)]
            body = _generated_body(number, self.recipe.seed, self._least_beside_distractor)
        radii = self._distractor_radii
        return Prop(body, log_uniform(rng, *radii) / body.model.radius if radii else 1.0)

    def _poses(self, props: list[Prop], rng: np.random.Generator) -> Rigid:
        recipe = self.recipe
        if recipe.layout == "pile":
            return piled(props, rng.uniform(*recipe.spread), rng)
        order = rng.permutation(len(props))  # or the distractors would always be outermost
        shuffled = [props[i] for i in order]
        if recipe.layout == "table":
            return on_table(shuffled, recipe.gap, recipe.upright, rng)[np.argsort(order)]
        return floating(shuffled, recipe.gap, rng)[np.argsort(order)]

    def _finish(self, model: Model, object_id: int, rng: np.random.Generator) -> Finish:
        recipe = self.recipe
        glass = recipe.glass if recipe.engine == "cycles" else 0
        finish = random_finish(rng, recipe.roughness, recipe.metals, glass)
        if model.has_colors:
            finish = Finish(roughness=finish.roughness if model.roughness is None else None)
        if object_id or (model.has_colors and self._distractors):  # the user's keep their colours
            return finish
        return self._palette.repainted(finish, rng)

    def _sky(self, arrangement: int) -> np.ndarray:
        rng = self.rng("sky", arrangement)
        return (
            turned(self._skies[arrangement], rng) if self._skies else random_sky(self.recipe, rng)
        )

    def _floor(self, arrangement: int, spheres: Spheres) -> Floor:
        recipe, rng = self.recipe, self.rng("floor", arrangement)
        size, angle = (
            spheres.radius * log_uniform(rng, *recipe.floor_size),
            rng.uniform(0, 2 * np.pi),
        )
        roughness = log_uniform(rng, *recipe.floor_roughness)
        if self._floors:
            srgb = self._floors[arrangement]
        else:
            n_litter = int(rng.integers(*recipe.litter, endpoint=True))
            numbers = _shapes_in_use(arrangement) if n_litter else ()
            sprites = [_generated_sprite(number, recipe.seed) for number in numbers]
            srgb = random_floor(rng, n_litter, self._palette, sprites)
        height, width, _ = srgb.shape
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turn *= (height * width) ** 0.5 / size / np.array([[width], [height]])
        middle = rng.uniform(0.4, 0.6, 2) - turn @ spheres.center[:2]
        return Floor(
            Texture(srgb, ("mirror", "mirror")), np.column_stack([turn, middle]), roughness
        )
