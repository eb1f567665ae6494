"""Hand-written scenes, for the demo and tests. Lengths are metres in the rig's frame: x right, y down, z forward."""

from dataclasses import dataclass, field, replace

from lf_perception.simulation.procedural.records import Shape

__all__ = ["Body", "Light", "Material", "Scene", "Shape"]

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Material:
    """A surface. With ``contrast`` and ``detail`` both 0 it is blank."""

    colour: Vector = (0.6, 0.6, 0.6)
    texture: int = 1
    texels_per_m: float = 200.0
    contrast: float = 1.0
    detail: float = 0.1
    """Strength of a fine grain on top of the texture."""
    gloss: float = 0.0
    shininess: float = 30.0


@dataclass(frozen=True)
class Body:
    """A unit shape, stretched, rotated and translated. It may oscillate by ``swing_m``."""

    shape: Shape
    centre_m: Vector
    half_size_m: Vector
    material: Material = field(default_factory=Material)
    rotation: Vector = (0.0, 0.0, 0.0)
    """Axis times angle in radians."""
    swing_m: Vector = (0.0, 0.0, 0.0)
    swing_hz: float = 0.2


@dataclass(frozen=True)
class Light:
    """One distant lamp, dappled as if through leaves, and ambient light."""

    towards: Vector = (-0.4, -0.7, -0.6)
    ambient: float = 0.45
    dapple: float = 0.0
    dapple_texels_per_m: float = 20.0


@dataclass(frozen=True)
class Scene:
    """Bodies under one light."""

    bodies: tuple[Body, ...]
    light: Light = field(default_factory=Light)

    def scaled(self, factor: float) -> "Scene":
        """Larger and farther by ``factor``, so that it looks the same from the origin."""

        def stretched(vector: Vector) -> Vector:
            return vector[0] * factor, vector[1] * factor, vector[2] * factor

        bodies = (
            replace(
                body,
                centre_m=stretched(body.centre_m),
                half_size_m=stretched(body.half_size_m),
                swing_m=stretched(body.swing_m),
                material=replace(body.material, texels_per_m=body.material.texels_per_m / factor),
            )
            for body in self.bodies
        )
        light = replace(self.light, dapple_texels_per_m=self.light.dapple_texels_per_m / factor)
        return replace(self, bodies=tuple(bodies), light=light)
