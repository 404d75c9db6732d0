import shutil

import pytest

from geoship.models import BUNDLED, CARD, WEIGHTS, bundled_names, load_model
from geoship.passes import plan_passes


def test_the_cards_credit_the_data_and_state_the_terms(run):
    result = run("models")
    assert bundled_names() == ["general", "lmsd-net", "lsdnet"]
    for name in bundled_names():
        card = load_model(name).card
        assert card.name == name and card.figures and card.credits and "non-commercial" in card.terms
        assert card.summary in result.out


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        (WEIGHTS, lambda old: old[:5000], "damaged"),
        (WEIGHTS, lambda old: b"cos\ngetcwd\n(tR.", "damaged"),
        (CARD, lambda old: b"", "not a valid card"),
        (CARD, lambda old: b"!!python/object/apply:os.getcwd []", "not valid YAML"),
        (CARD, lambda old: old + b"classes: [ship, barge]\n", "do not fit"),
    ],
)
def test_a_damaged_model_gets_one_line_and_runs_no_code(file, damage, cause, tmp_path, run):
    folder = shutil.copytree(BUNDLED / "general", tmp_path / "model")
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    result = run("models", folder)
    assert result.status == 2 and result.err.count("\n") == 1
    assert file in result.err and cause in result.err


@pytest.mark.parametrize("gsd", [0.05, 0.3, 0.5, 3, 10, 30])
def test_some_pass_answers_for_every_length_of_ship(gsd):
    passes = plan_passes(load_model().card, 20_000, 20_000, gsd)
    for metres in range(2, 460):
        assert any(each.shortest_px <= metres / gsd / each.shrink <= each.longest_px for each in passes)
    assert len(passes) == 1 or gsd < 10
