import numpy as np

from lf_perception.pipeline.validity import DisparityMaps, filter_validity


def test_a_speckle_is_invalid_but_a_wire_and_a_steep_floor_are_valid():
    disparity, probability = np.repeat(np.arange(0, 15, 0.75, np.float32)[:, None], 20, 1), np.ones((20, 20), "f4")
    disparity[2:4, 2:5], disparity[:, 10], probability[10:, 15:], probability[15, 17] = 20, 30, 0.5, 1
    valid, _ = filter_validity(DisparityMaps(disparity, 0 * probability, probability), baseline=2)
    assert np.argwhere(valid != (probability == 1)).tolist() == [
        *([row, column] for row in (2, 3) for column in (2, 3, 4)),
        [15, 17],
    ]
