"""The room that the demo shows. Everything in it repeats after ``PERIOD_S``."""

import math
from dataclasses import replace

from numpy.random import Generator

from lf_perception.simulation import textures
from lf_perception.simulation.scene import Body, Light, Material, Scene, Shape

PERIOD_S = 4.0

_UPRIGHT = (math.pi / 2, 0.0, 0.0)
_FLOOR_M = 0.5
_FIXTURES = 4
"""The floor, the walls and the poster, which come first."""
_NEAREST_M, _MIDDLE_M, _WALL_M = 1.05, 2.3, 4.2


def demo_scene(range_m: tuple[float, float] = (_NEAREST_M, _WALL_M)) -> Scene:
    """A floor, two walls, crates, a railing, a cone, a plant and two moving balls, for a rig with this range."""
    hz = 1 / PERIOD_S
    floor = Material((0.75, 0.66, 0.55), textures.LEAVES + 12, 130, 0.3, 0.15, gloss=0.1)
    wall = Material((0.72, 0.8, 0.88), textures.CLOUDS, 120, 0.15, 0.12)
    wood = Material((0.85, 0.58, 0.3), textures.GRAIN, 330, 0.5, 0.2)
    steel = Material((0.95, 0.8, 0.2), textures.CLOUDS, 400, 0.3, 0.2, gloss=0.3)
    leaves = Material((0.25, 0.65, 0.25), textures.LEAVES, 250, 0.5, 0.3)
    bodies = [
        Body(Shape.CARD, (0, _FLOOR_M, 2), (9, 9, 1e-3), floor, _UPRIGHT),
        Body(Shape.CARD, (0, 0, _WALL_M), (9, 9, 1e-3), wall),
        Body(Shape.CARD, (-1.7, 0, 3), (9, 9, 1e-3), wall, (0, math.pi / 2, 0)),
        Body(Shape.CARD, (0.2, -0.85, 4.15), (0.9, 0.55, 1e-3), Material((0.95, 0.9, 0.85), textures.LEAVES, 110, 1.0)),
        Body(Shape.BOX, (-0.85, 0.2, 2.3), (0.3, 0.3, 0.3), wood, (0, 0.5, 0)),
        Body(
            Shape.BOX,
            (-0.82, -0.3, 2.35),
            (0.2, 0.2, 0.2),
            Material((0.35, 0.55, 0.9), textures.MARKS, 300, 0.6, 0.2),
            (0, 0.1, 0),
        ),
        Body(
            Shape.CONE,
            (0.52, 0.26, 1.35),
            (0.14, 0.14, 0.24),
            Material((1, 0.42, 0.12), textures.CLOUDS, 500, 0.4, 0.3),
            _UPRIGHT,
        ),
        Body(Shape.CYLINDER, (1.45, 0.3, 3.1), (0.2, 0.2, 0.2), wood, _UPRIGHT),
        Body(Shape.ELLIPSOID, (1.45, -0.35, 3.1), (0.42, 0.55, 0.42), leaves),
        Body(
            Shape.ELLIPSOID,
            (-0.2, 0.34, 1.25),
            (0.16,) * 3,
            Material((0.9, 0.25, 0.25), textures.LEAVES + 6, 500, 0.6, 0.2, 0.4, 80),
            swing_m=(0.2, 0, 0.08),
            swing_hz=hz,
        ),
        Body(
            Shape.ELLIPSOID,
            (0.15, -0.25, 1.7),
            (0.13,) * 3,
            Material((0.3, 0.85, 0.8), textures.TILES + 6, 600, 0.6, 0.2, 0.4, 80),
            swing_m=(-0.15, 0.08, 0.3),
            swing_hz=hz,
        ),
        Body(Shape.CYLINDER, (0.35, -0.05, 2.6), (0.025, 0.025, 0.62), steel, (0, math.pi / 2, 0)),
    ]
    bodies += [
        Body(Shape.CYLINDER, (x, 0.225, 2.6), (0.022, 0.022, 0.275), steel, _UPRIGHT)
        for x in (-0.25, 0.05, 0.35, 0.65, 0.95)
    ]
    room, wall_m = Scene(tuple(bodies), Light(ambient=0.5, dapple=0.3, dapple_texels_per_m=25)), demo_wall_m(range_m)
    return room.scaled(wall_m / _WALL_M)


def demo_wall_m(range_m: tuple[float, float]) -> float:
    """How far the back wall is. For a rig whose range misses the middle of the room, the room is scaled into it."""
    near_m, far_m = range_m
    return (
        _WALL_M
        if near_m <= _MIDDLE_M <= far_m
        else min(near_m / _NEAREST_M * _WALL_M if near_m > _MIDDLE_M else far_m, 0.95 * far_m)
    )


def other_room(rng: Generator, wall_m: float) -> Scene:
    """The same furniture in other places, under other colours and patterns, scaled to a back wall at ``wall_m``."""
    room, bodies = demo_scene(), []
    for index, body in enumerate(room.bodies):
        red, green, blue = (body.material.colour[channel] for channel in rng.permutation(3))
        grain = body.material.texels_per_m * rng.uniform(0.7, 1.4)
        x, y, z = body.centre_m
        if index >= _FIXTURES:
            z = rng.uniform(1.3, 3.6)
            x = rng.uniform(-0.5, 0.5) * z
        material = replace(body.material, colour=(red, green, blue), texels_per_m=grain)
        bodies.append(replace(body, centre_m=(x, y, z), material=material))
    return replace(room, bodies=tuple(bodies)).scaled(wall_m / _WALL_M)
