import subprocess
import sys

import numpy as np

from lf_perception.evaluation import memory


def test_a_process_reports_its_own_peak_and_not_its_parents():
    np.ones(300 * 2**20, np.uint8)
    assert memory.peak_memory_mb() >= 300
    code = f"import runpy; print(runpy.run_path({memory.__file__!r})['peak_memory_mb']())"
    assert 0 < int(subprocess.check_output([sys.executable, "-c", code])) < 100
