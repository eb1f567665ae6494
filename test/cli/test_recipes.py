import pytest

from lf_perception.cli.main import parser
from lf_perception.cli.train import chosen_settings
from lf_perception.errors import InputError
from lf_perception.training.settings import Settings


def settings_of(*words):
    return chosen_settings(parser().parse_args(["train", "--out", "unused", *map(str, words)]))


def test_huangs_recipe_is_the_papers_and_options_go_before_it():
    recipe = settings_of("--batch", 8, "--recipe", "Huang")
    assert (recipe.optimizer, recipe.learning_rate, recipe.patch, recipe.width, recipe.batch) == (
        "adam",
        1e-4,
        125,
        128,
        8,
    )
    assert settings_of() == Settings()
    assert settings_of("--preset", "paper").learning_rate == 8e-4


def test_a_recipe_is_read_as_people_type_it(tmp_path):
    (tmp_path / "mine.yaml").write_bytes(
        b"\xef\xbb\xbfPreset: PAPER\r\n\r\nfocal: Yes\r\ndepth_steps: 2e3\r\nrange: [-2, +3.]\r\n"
    )
    assert settings_of("--recipe", tmp_path / "mine.yaml") == Settings(
        "paper", 2000, focal=True, disparity_range=(-2, 3)
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("preset: paper\nwidht: 8", "line 2.*Did you mean 'width'"),
        ("batch: 2.5", "line 1.*not a whole number"),
        ("focal: maybe", "must be one of true"),
        ("optimizer: sgd", "must be one of muon, adam"),
        ("width: 8", "--width is only for"),
        ("preset: paper\nfocal: true\nablation: max-pooling", "--ablation is only for"),
        ("preset: epinet\nfocal: true", "EPINet is for camera arrays"),
        ("halve_every: 10", "is for Adam"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, text, words):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        settings_of("--recipe", tmp_path / "mine.yaml")
