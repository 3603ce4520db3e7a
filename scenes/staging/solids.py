"""Families of random solids, by constructive solid geometry. Each is about 2 across, z up."""

import numpy as np
from manifold3d import CrossSection, JoinType, Manifold
from numpy.random import Generator

_SEGMENTS = 32
_AXES = ((0, 0, 0), (90, 0, 0), (0, 90, 0))  # turns that take z to each axis


def _disc(radius: float, at: tuple[float, float] | np.ndarray = (0, 0)) -> CrossSection:
    return CrossSection.circle(radius, _SEGMENTS if radius > 0.12 else 16).translate(tuple(at))


def _slab(outline: CrossSection, bottom: float, top: float) -> Manifold:
    return Manifold.extrude(outline, top - bottom).translate((0, 0, bottom))


def _polygon(points: np.ndarray) -> CrossSection:
    (x, y), (next_x, next_y) = points.T, np.roll(points, -1, axis=0).T
    return CrossSection([points if x @ next_y > y @ next_x else points[::-1].copy()])


def _rounded(outline: CrossSection, radius: float) -> CrossSection:
    """With its corners rounded, inward and outward alike."""
    for step in (radius, -2 * radius, radius):
        outline = outline.offset(step, JoinType.Round, 2, 16)
    return outline.simplify(1e-3)


def _radial(radii: np.ndarray) -> CrossSection:
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    return _polygon(radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1))


def _ball(radius: float, at: np.ndarray, segments: int = 20) -> Manifold:
    return Manifold.sphere(radius, segments).translate(tuple(at))


def _box(rng: Generator, sides: np.ndarray) -> Manifold:
    """Centred, with sharp or rounded edges."""
    if rng.random() < 0.5:
        return Manifold.cube(tuple(sides), True)
    radius = rng.uniform(0.08, 0.35) * sides.min()
    signs = np.array(np.meshgrid(*[(-1, 1)] * 3)).reshape(3, -1).T
    return Manifold.batch_hull([_ball(radius, at, 16) for at in signs * (sides / 2 - radius)])


def machined(rng: Generator) -> Manifold:
    """A plate or block with steps, walls, ribs, fillets and bosses, then holes and pockets."""
    half = np.array([1.0, rng.uniform(0.35, 0.9)])
    top = rng.uniform(0.1, 0.25) if rng.random() < 0.6 else rng.uniform(0.35, 0.8)

    def spot() -> np.ndarray:
        return rng.uniform(-0.75, 0.75, 2) * half

    outline = CrossSection.square(tuple(2 * half), True)
    if (style := rng.random()) < 0.3:
        ends = _disc(half[1], (half[1] - 1, 0)) + _disc(rng.uniform(0.2, 0.4), (0.8, spot()[1]))
        outline = (ends + _disc(0.3, spot())).hull()
    elif style < 0.55:
        outline -= outline.translate(tuple(rng.uniform(0.9, 1.5, 2) * half))
    if rng.random() < 0.6:
        outline = _rounded(outline, rng.uniform(0.04, 0.15))
    body, cuts = _slab(outline, 0, top), Manifold()
    for feature in rng.choice(4, rng.integers(1, 4), replace=False):
        height, at = top + rng.uniform(0.2, 0.9), spot()
        if feature == 0:  # a step
            side = CrossSection.square((4, 4)).translate((abs(at[0]), -2))
            body += _slab(outline ^ side.rotate(90 * rng.integers(4)), 0, (top + height) / 2)
        elif feature == 1:  # a bored boss
            radius = rng.uniform(0.18, 0.4)
            body += _slab(_disc(radius, at), 0, height)
            cuts += _slab(_disc(radius * rng.uniform(0.4, 0.75), at), -1, 3)
        elif feature == 2:  # a wall with a bore, filleted or ribbed
            thick, width, x = rng.uniform(0.1, 0.25), half[1] * rng.uniform(0.6, 1), -0.7
            eye = min(width, rng.uniform(0.25, 0.5))
            foot = CrossSection.square((2 * width, top)).translate((-width, 0))
            face = (foot + _disc(eye, (0, height + 0.1))).hull()
            wall = _slab(face - _disc(0.55 * eye, (0, height + 0.1)), x - thick, x)
            body += wall.rotate((90, 0, 90))
            if rng.random() < 0.5:
                corner = CrossSection.square((0.22, 0.22)).translate((x - 0.02, top - 0.02))
                web, reach = corner - _disc(0.2, (x + 0.2, top + 0.2)), min(width, eye)
            else:
                corners = [(x - 0.02, top / 2), (rng.uniform(0, 0.7), top / 2), (x - 0.02, height)]
                web, reach = _polygon(np.array(corners)), thick / 3
            body += _slab(web, -reach, reach).rotate((90, 0, 0))
        else:  # fins
            pitch = rng.uniform(0.16, 0.35)
            for i in range(rng.integers(2, 6)):
                fin = CrossSection.square((0.4 * pitch, 4), True).translate((0.8 - i * pitch, 0))
                body += _slab(outline ^ fin, 0, (top + height) / 2)
    for feature in rng.integers(5, size=rng.integers(1, 5)):
        at, radius = spot(), rng.uniform(0.05, 0.14)
        if feature == 0:  # a pattern of holes
            for signs in ((1, 1), (-1, 1), (1, -1), (-1, -1)):
                cuts += _slab(_disc(0.7 * radius, (half - 0.18) * signs), -1, 3)
        elif feature == 1:  # a counterbore
            cuts += _slab(_disc(radius, at), -1, 3) + _slab(_disc(1.7 * radius, at), 0.6 * top, 3)
        elif feature == 2:  # a slot
            cuts += _slab((_disc(radius, at) + _disc(radius, (spot()[0], at[1]))).hull(), -1, 3)
        elif feature == 3:  # a pocket
            pocket = CrossSection.square(tuple(rng.uniform(0.5, 1, 2) * half), True)
            cuts += _slab(_rounded(pocket, 0.06).translate(tuple(at / 2)), top / 2, 3)
        else:  # a groove underneath
            cuts += _slab(_disc(min(0.5 * top, 0.3), (at[0], 0)), -2, 2).rotate((90, 0, 0))
    return body - cuts


def turned(rng: Generator) -> Manifold:
    """A stepped shaft or flange, or a bottle, cup or bowl, which may have a handle."""
    if rng.random() < 0.45:
        count, length = rng.integers(2, 6), np.exp(rng.uniform(-0.7, 1.2))
        heights = np.cumsum([0, *rng.dirichlet(np.full(count, 2.0))]) * length
        radii = rng.uniform(0.25, 0.9, count)
        sides = [(r, z) for i, r in enumerate(radii) for z in heights[i : i + 2]]
        profile = _polygon(np.array([(-1, 0), *sides, (-1, length)]))
        body = Manifold.revolve(_rounded(profile, 0.015), 40)
        widest = int(radii.argmax())
        if (feature := rng.random()) < 0.3:  # a hexagonal head
            head = CrossSection.circle(1.2 * radii[widest], 6)
            body += _slab(head, heights[widest], heights[widest + 1])
        elif feature < 0.65:  # a bolt circle
            holes, ring = rng.integers(3, 9), 0.78 * radii[widest]
            for i in range(holes):
                body -= _slab(_disc(0.16 * ring, (ring, 0)).rotate(360 * i / holes), -1, 4)
        bore = rng.uniform(0.3, 0.7) * radii.min()
        return body - _slab(_disc(bore), -1, 4) if rng.random() < 0.6 else body
    length, along = np.exp(rng.uniform(-0.4, 1.1)), np.linspace(0, 1, 20)
    curve = np.polynomial.Polynomial.fit(np.linspace(0, 1, 4), rng.uniform(0.4, 0.85, 4), 3)
    radii, hollow = np.maximum(curve(along), 0.25), rng.random() < 0.55
    if not hollow:  # a shoulder and a neck
        radii *= np.interp(along, [rng.uniform(0.4, 0.7), 0.8], [1, rng.uniform(0.3, 0.8)])
    outside = np.stack([radii, along * length], axis=1)
    body = Manifold.revolve(_polygon(np.vstack([(0, 0), outside, (0, length)])), 40)
    if rng.random() < 0.4:
        ring = _disc(rng.uniform(0.05, 0.09), (min(0.3 * length, 0.45), 0))
        handle = Manifold.revolve(ring, 24).rotate((90, 0, 0))
        body += handle.translate((radii[10], 0, length / 2))
    if not hollow:
        return body + _slab(_disc(1.15 * radii[-1]), 0.9 * length, 1.03 * length)
    inside = outside[2:] - (rng.uniform(0.05, 0.1), 0)
    mouth = [(inside[-1, 0], length + 1), (0, length + 1)]
    return body - Manifold.revolve(_polygon(np.vstack([(0, inside[0, 1]), inside, mouth])), 40)


def extruded(rng: Generator) -> Manifold:
    """A gear, a beam, or a free outline, which may be tapered, twisted or pierced."""
    if (style := rng.random()) < 0.3:
        tooth = 1 - rng.uniform(0.1, 0.3) * np.array([0, 0, 1, 1])
        outline, height = _radial(np.tile(tooth, rng.integers(6, 24))), rng.uniform(0.15, 0.7)
        hub = _slab(_disc(rng.uniform(0.3, 0.5)), 0, height + rng.uniform(0.05, 0.5))
        gear = Manifold.extrude(outline, height, 3, rng.choice([0, 20]))
        return gear + hub - _slab(_disc(rng.uniform(0.1, 0.25)), -1, 3)
    if style < 0.6:  # L, T, U, H or a tube, from the bars of a figure of eight
        thick, width = rng.uniform(0.1, 0.3), rng.uniform(0.6, 1.2)
        bars = [((width, thick), (0, y)) for y in (0, (1 - thick) / 2, 1 - thick)]
        bars += [((thick, 1), (x, 0)) for x in (0, (width - thick) / 2, width - thick)]
        outline = CrossSection()
        for i in ((0, 3), (2, 4), (0, 3, 5), (1, 3, 5), (0, 2, 3, 5))[rng.integers(5)]:
            outline += CrossSection.square(bars[i][0]).translate(bars[i][1])
        length = rng.uniform(0.5, 2.8)
        beam = _slab(_rounded(outline, thick * rng.uniform(0.05, 0.4)), 0, length)
        for z in np.arange(0.3, length - 0.2, rng.uniform(0.4, 0.9))[: rng.integers(5)]:
            beam -= _slab(_disc(0.12, (-z, 0.5)), -2, 2).rotate((0, 90, 0))
        return beam.rotate((90, 0, 0))
    outline = _radial(rng.uniform(0.45, 1, rng.integers(5, 12)))
    outline = _rounded(outline, rng.uniform(0.02, 0.15)).scale((1, rng.uniform(0.5, 1)))
    if rng.random() < 0.5:
        outline -= _disc(rng.uniform(0.08, 0.18), rng.uniform(-0.1, 0.1, 2))
    taper = rng.uniform(0.4, 0.9) if rng.random() < 0.4 else 1.0
    steps, twist = (10, rng.uniform(-60, 60)) if rng.random() < 0.25 else (0, 0.0)
    return Manifold.extrude(outline, rng.uniform(0.2, 1.5), steps, twist, (taper, taper))


def _lump(rng: Generator, segments: int) -> Manifold:
    directions, count = rng.normal(size=(8, 3)), rng.integers(3, 9)
    directions = (directions / np.linalg.norm(directions, axis=1, keepdims=True))[:count]
    heights, sharpness = rng.uniform(-0.35, 0.6, count), rng.uniform(2, 10, count)

    def swell(points: np.ndarray) -> np.ndarray:
        return points * np.exp(np.exp(sharpness * (points @ directions.T - 1)) @ heights)[:, None]

    return (
        Manifold.sphere(1, segments)
        .warp_batch(swell)
        .scale((1, rng.uniform(0.5, 0.9), rng.uniform(0.5, 0.9)))
    )


def blob(rng: Generator) -> Manifold:
    """A pebble or a fruit, or a toy figure with a head and limbs."""
    body = _lump(rng, 48)
    if rng.random() < 0.35:
        return body
    head = np.array([rng.uniform(0.3, 0.9), rng.uniform(-0.2, 0.2), rng.uniform(0.4, 0.9)])
    body += _lump(rng, 28).scale(rng.uniform(0.4, 0.65)).translate(tuple(head))
    for _ in range(rng.integers(1, 4)):
        on_head = rng.random() < 0.35
        root = head if on_head else np.array([rng.uniform(-0.6, 0.6), 0.2, 0])
        reach = rng.uniform((-0.4, 0.2, 0.3), (0.4, 0.5, 0.7)) * (1, 1, 1 if on_head else -2)
        thick, thin = rng.uniform(0.18, 0.3), rng.uniform(0.06, 0.2)
        limb = Manifold.batch_hull([_ball(thick, root, 16), _ball(thin, root + reach, 16)])
        body += limb + limb.mirror((0, 1, 0))
    return body.trim_by_plane((0, 0, 1), body.bounding_box()[2] + 0.1)


def bent(rng: Generator) -> Manifold:
    """A pipe, hook, ring or strap, bent through an arc and ending in collars."""
    radius, arc = rng.uniform(0.1, 0.35), rng.uniform(70, 330)
    section = _disc(radius) if rng.random() < 0.6 else CrossSection.square((0.15, 3 * radius), True)
    collar = section.offset(rng.uniform(0.04, 0.15), JoinType.Round, 2, 16)
    if rng.random() < 0.5:
        section, collar = section - section.offset(-0.08), collar - section.offset(-0.08)
    body = Manifold.revolve(section.translate((0.8, 0)), _SEGMENTS, arc)
    length = rng.uniform(0.1, 1.2)
    leg = _slab(section, -0.01, length) + _slab(collar, length - 0.05, length + 0.1)
    ends = [
        end.rotate((90, 0, 0)).translate((0.8, 0, 0)) for end in (leg, _slab(collar, -0.1, 0.1))
    ]
    return body + ends[0] + ends[1].rotate((0, 0, arc))


def compound(rng: Generator) -> Manifold:
    """A carton, tool or appliance: a body, with handles, barrels and knobs that stand out of it."""
    sides = np.array([rng.uniform(1, 1.8), rng.uniform(0.4, 1.1), rng.uniform(0.4, 1.4)])
    body = _box(rng, sides)
    if rng.random() < 0.3:
        body = Manifold.cylinder(1, 0.5, 0.5, 40, True).rotate((0, 90, 0)).scale(tuple(sides))
    for _ in range(rng.integers(0, 6)):
        length, width = rng.uniform(0.5, 1.4), rng.uniform(0.1, 0.32)
        if (style := rng.random()) < 0.4:
            part = Manifold.cylinder(length, width, width * rng.uniform(0.4, 1.2), 24)
        elif style < 0.7:
            part = _box(rng, np.array([2 * width, rng.uniform(0.2, 0.6), length]))
            part = part.translate((0, 0, length / 2))
        elif style < 0.85:
            part = _slab(_disc(width / 2), 0, length) + _ball(width, np.array([0, 0, length]))
        else:
            ring = Manifold.revolve(_disc(width / 3, (length / 2.5, 0)), 24)
            part = ring.rotate((90, 0, 0)).translate((0, 0, length / 2))
        part = part.rotate((0, rng.choice([0, 0, 20, -35]), 0)).rotate(_AXES[rng.integers(3)])
        part = part.rotate((0, 0, 180 * rng.integers(2)))
        body += part.translate(tuple(rng.uniform(-0.3, 0.3, 3) * sides))
    return body


def stencil(rng: Generator, solid: Manifold) -> Manifold:
    """Bands, spots or panels, within which a solid takes another colour."""
    low, high = np.reshape(solid.bounding_box(), (2, 3))
    size, style, axis = high - low, rng.random(), rng.integers(3)
    marks = Manifold()
    for _ in range(rng.integers(1, 4) if style < 0.45 else rng.integers(3, 9)):
        at, sides = rng.uniform(low, high), size * rng.uniform(0.15, 0.5, 3)
        if style < 0.45:
            sides = np.where(np.arange(3) == axis, 0.6 * sides, 3 * size)
        if style < 0.75:
            marks += Manifold.cube(tuple(sides), True).translate(tuple(at))
        else:
            marks += _ball(0.6 * sides.max(), at)
    return marks.as_original()
