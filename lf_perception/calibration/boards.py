"""Calibration boards, and finding their corners in an image."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError

_LEAST_CORNERS = 8
_SEARCH_SIDE_PX = 1280


@dataclass(frozen=True)
class Sighting:
    """The corners of the board that one camera saw in one shot."""

    corners: NDArray[np.intp]
    """(N,) indices into ``Board.points_m``."""
    pixels: NDArray[np.float64]
    """(N, 2)."""


@dataclass(frozen=True)
class Board:
    """A checkerboard of so many inner corners, or with ``marker_m`` a ChArUco board of so many squares."""

    count: tuple[int, int]
    square_m: float
    marker_m: float | None = None
    dictionary: str = "5X5_100"

    def __post_init__(self) -> None:
        if min(self.count) < 3 or max(self.count) > 100:
            raise InputError(f"A board of {self.count[0]}x{self.count[1]} is not usable. Each side takes 3 to 100.")
        if not 0.0005 <= self.square_m <= 1:
            raise InputError(f"--square is in metres, and {self.square_m:g} m is no board's. For 25 mm, write 0.025.")
        if self.marker_m is not None and not 0.2 * self.square_m < self.marker_m < self.square_m:
            raise InputError(
                f"--marker is the side of a marker in metres, a little under the square's {self.square_m:g}."
            )

    @property
    def _grid(self) -> NDArray[np.intp]:
        columns, rows = np.subtract(self.count, self.marker_m is not None)
        return np.arange(columns * rows).reshape(rows, columns)

    @cached_property
    def points_m(self) -> NDArray[np.float64]:
        """(P, 3) inner corners, row by row, with z = 0."""
        rows, columns = np.indices(self._grid.shape).reshape(2, -1)
        return np.stack([columns, rows, 0 * rows], 1) * float(self.square_m)

    @cached_property
    def numberings(self) -> list[NDArray[np.intp]]:
        """The ways to renumber the corners that look alike. Two cameras may each find a different one."""
        turns = [np.rot90(self._grid, quarter) for quarter in range(1 if self.marker_m else 4)]
        return [turn.ravel() for turn in turns if turn.shape == self._grid.shape]

    def find(self, image: NDArray[np.uint8]) -> Sighting | None:
        """In an RGB image. A checkerboard must be in full view."""
        grey = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)
        found = self._find_charuco(grey) if self.marker_m else self._find_checkers(grey)
        if found is None or len(found.corners) < _LEAST_CORNERS:
            return None
        flat = self.points_m[found.corners, :2]
        if np.linalg.svd(flat - flat.mean(0), compute_uv=False)[1] < self.square_m:  # All in one line.
            return None
        gaps = np.linalg.norm(found.pixels[:, None] - found.pixels, axis=2)
        # The window must hold no edge but the corner's own: markers come closer than the next corner does.
        clear = (1 - self.marker_m / self.square_m) / 2 if self.marker_m else 0.4
        radius = int(np.clip(clear * gaps[gaps > 0].min(), 2, 12))
        until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 0.001)
        pixels = cv2.cornerSubPix(
            grey, np.array(found.pixels[:, None], np.float32, order="C"), (radius, radius), (-1, -1), until
        )
        return Sighting(found.corners, pixels.reshape(-1, 2).astype(np.float64))

    def _find_checkers(self, grey: NDArray[np.uint8]) -> Sighting | None:
        scale = min(1.0, _SEARCH_SIDE_PX / max(grey.shape))
        small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        seen, corners = cv2.findChessboardCornersSB(
            small, self.count, flags=cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_EXHAUSTIVE
        )
        if not seen:
            return None
        pixels = (np.asarray(corners, np.float64).reshape(*self._grid.shape, 2) + 0.5) / scale - 0.5
        if (
            np.linalg.det([pixels[0, -1] - pixels[0, 0], pixels[-1, 0] - pixels[0, 0]]) < 0
        ):  # Numbered as if from behind.
            pixels = pixels[:, ::-1]
        return Sighting(self._grid.ravel(), pixels.reshape(-1, 2))

    def charuco(self) -> Any:
        """OpenCV's description of a ChArUco board."""
        if not hasattr(cv2, "aruco") or not hasattr(cv2.aruco, "CharucoDetector"):
            raise InputError(
                f"ChArUco boards need OpenCV 4.7 or later, and this is {cv2.__version__}. Use a checkerboard."
            )
        names = {name.removeprefix("DICT_").upper(): name for name in dir(cv2.aruco) if name.startswith("DICT_")}
        if (name := names.get(self.dictionary.upper().removeprefix("DICT_"))) is None:
            raise InputError(f"The dictionary '{self.dictionary}' is not one of {', '.join(names)}.")
        dictionary = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))
        return cv2.aruco.CharucoBoard(self.count, self.square_m, self.marker_m or 0, dictionary)

    def _find_charuco(self, grey: NDArray[np.uint8]) -> Sighting | None:
        board = self.charuco()
        for legacy in (False, True):  # Boards printed before OpenCV 4.6 start with the other colour.
            board.setLegacyPattern(legacy)
            pixels, corners, _, _ = cv2.aruco.CharucoDetector(board).detectBoard(grey)
            if corners is not None and len(corners) >= _LEAST_CORNERS:
                return Sighting(corners.ravel().astype(np.intp), pixels.reshape(-1, 2).astype(np.float64))
        return None
