import numpy as np

from lf_perception.pipeline.region_check import find_ambiguous_regions

from support.scenes import poster

BOARD_PX, PERIOD_PX = 20, 48


def test_a_region_one_period_off_is_found_and_a_board_with_its_outline_is_kept():
    reference = poster((320, 240))[:240, :320].copy()
    rows, columns = np.mgrid[:144, :192] // (PERIOD_PX // 2)
    reference[48:192, 96:288] = np.where((rows + columns) % 2, 220, 30)[..., None]
    images, valid = (reference, np.roll(reference, -BOARD_PX, 1)), np.ones((240, 320), bool)
    disparity, arguments = np.full((240, 320), BOARD_PX, np.float32), (valid, np.array([1.0, 0]), (0, 96))
    assert find_ambiguous_regions(images, disparity, *arguments) is None
    disparity[80:160, 180:260] += PERIOD_PX
    aliased = find_ambiguous_regions(images, disparity, *arguments)
    assert aliased[80:160, 180:260].all()
    assert aliased.sum() < 1.5 * 80 * 80
