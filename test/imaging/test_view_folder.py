import numpy as np
import pytest

from lf_perception.errors import InputError
from lf_perception.imaging.files import write_image
from lf_perception.imaging.view_folder import Optics, open_views

CONFIG = """\
[intrinsics]
focal_length_mm = 100
sensor_size_mm = 35
[extrinsics]
baseline_mm = 25
focus_distance_m = 4.25
"""


def folder_of(tmp_path, *names):
    for index, name in enumerate(names):
        write_image(tmp_path / name, np.full((4, 7, 3), (index, 50, 200), np.uint8))
    return open_views(tmp_path)


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        (["input_Cam000.png", "input_Cam005.png", "INPUT_CAM008.PNG"], [(0, 0), (2, 1), (2, 2)]),
        (["2067_02_03.png", "2067_10_02.png", "._2067_01_01.png"], [(3, 2), (2, 10)]),
        (["out_00_01_-859.7_1022.8_.png"], [(1, 0)]),
        (["view2.png", "View10.png", "disp1.png"], [(2, 0), (10, 0)]),
    ],
)
def test_names_give_columns_and_rows(tmp_path, names, cells):
    folder = folder_of(tmp_path, *names)
    assert list(folder.files) == cells
    assert folder.read(cells)[:, 0, 0].tolist() == [[index, 50, 200] for index in range(len(cells))]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["holiday.png"], "has no views. Name them"),
        (["im0.png", "view1.png"], r"mixes views named im\* and view\*"),
        (["im1.png", "im01.png"], "are the same view"),
        (["input_Cam000.png", "input_Cam079.png"], "does not end a square grid"),
    ],
)
def test_an_ambiguous_folder_is_refused(tmp_path, names, words):
    with pytest.raises(InputError, match=words):
        folder_of(tmp_path, *names)


def test_a_position_and_further_numbers_may_follow_the_row_and_column(tmp_path):
    names = [f"scene_00_{column:02}_0.500000_{column}.500000_20_24.png" for column in range(3)]
    assert list(folder_of(tmp_path, *names).files) == [(0, 0), (1, 0), (2, 0)]


def test_many_series_give_a_short_error(tmp_path):
    with pytest.raises(InputError, match="of 50 series") as error:
        folder_of(tmp_path, *(f"scene{index}x_0_0.png" for index in range(50)))
    assert len(str(error.value)) < len(str(tmp_path)) + 120


def test_a_damaged_or_odd_sized_view_is_named(tmp_path):
    folder = folder_of(tmp_path, "im0.png", "im1.png", "im2.png")
    write_image(tmp_path / "im1.png", np.zeros((5, 7, 3), np.uint8))
    (tmp_path / "im2.png").write_bytes((tmp_path / "im2.png").read_bytes()[:40])
    with pytest.raises(InputError, match=r"im1\.png is 7x5, but im0\.png is 7x4"):
        folder.read([(0, 0), (1, 0)])
    with pytest.raises(InputError, match=r"im2\.png is missing, cut short"):
        folder.read([(2, 0)])


@pytest.mark.parametrize("text", [CONFIG, "\ufeff" + CONFIG.upper().replace("\n", "  # note\r\n\r\n")])
def test_optics_are_read_however_they_are_saved(tmp_path, text):
    (tmp_path / "parameters.cfg").write_bytes(text.encode())
    assert folder_of(tmp_path, "im0.png").optics((7, 4)) == Optics(20, 0.025, 4.25)
