import csv
import re
import shutil

import numpy as np
import pytest
import yaml

from lf_perception.cli.main import main
from lf_perception.evaluation.plots import plot
from lf_perception.evaluation.simulated_bag import SENSOR

NAME = '=1+1,"<img src=x onerror=alert(1)>'
PIXELS = "canvas => Array.from(canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data)"


@pytest.fixture(scope="module")
def out(recording, tmp_path_factory):
    """Two runs side by side, on a bag and a camera with names that a page or a spreadsheet could act on."""
    folder = tmp_path_factory.mktemp("report")
    bag = shutil.copytree(recording, folder / NAME)
    document = yaml.safe_load((bag / "rig.yaml").read_text())
    document["cameras"][0]["name"] = "@<b>left"
    (bag / "rig.yaml").write_text(yaml.safe_dump(document))
    command = ["evaluate", str(bag), "--truth", SENSOR, "--every", "2", "--out"]
    assert main([*command, str(folder / "<i>strict"), "--min-confidence", "0.95"]) == 0
    assert main([*command, str(folder / "out"), "--leave-out", "@<b>left", "--compare", str(folder / "<i>strict")]) == 0
    return folder / "out"


def test_names_stay_text_in_the_csv_and_the_page_needs_no_other_file(out):
    row = next(csv.DictReader((out / "frames.csv").read_text().splitlines()))
    assert (row["input"], row["left_out"]) == (f"'{NAME}", "'@<b>left")
    page = (out / "report.html").read_text()
    assert not re.search(r"<img src=x|<b>left|<i>", page)
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_a_long_series_is_thinned_and_keeps_its_spike():
    drawn = plot("error", "time", {"run": [(x, 9.0 if x == 54321 else 1.0) for x in range(100_000)]})
    assert len(drawn) < 12_000
    assert len({point.split(",")[1] for point in re.search(r'points="(.*?)"', drawn)[1].split()}) == 2


def test_in_a_browser_the_light_field_moves_and_refocuses(out):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        page, errors = driver.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        page.goto((out / "report.html").as_uri())
        page.wait_for_selector("canvas[width='240']")
        assert page.locator("h2").inner_text().strip() == NAME
        assert page.locator("tr").first.inner_text().split() == ["out", "<i>strict"]
        assert page.locator(".plot").count() >= 7
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

        def picture():
            return np.array(page.locator("canvas").evaluate(PIXELS), float).reshape(180, 240, 4)[..., 1]

        def detail(rows):
            return np.abs(np.diff(picture()[rows, 60:180])).mean()

        centre = picture()
        page.locator("canvas").press("ArrowLeft")
        assert np.abs(picture() - centre).mean() > 1
        page.locator("input[name=aperture]").fill("1")
        page.locator("input[name=focus]").fill("0")
        far = detail(slice(20, 55)), detail(slice(160, 175))
        page.locator("input[name=focus]").fill("0.9")
        assert detail(slice(20, 55)) < far[0]
        assert detail(slice(160, 175)) > far[1]
        assert errors == []
