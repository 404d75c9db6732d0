import json

import numpy as np
import pytest
from labelled import YAML, contents, put, refused, speckle, yolo_set

from geoship.datasets import read_dataset, read_image
from geoship.fog import Fog


def manifest(folder):
    return json.loads((folder / "fog.json").read_text())["images"]


def test_exactly_the_share_is_fogged_and_the_rest_is_byte_for_byte(run, tmp_path):
    source, output = tmp_path / "clear", tmp_path / "fog"
    data = yolo_set(source, train=20, val=10)
    before = contents(source)
    assert run("fogify", data, "-o", output).status == 0
    after = contents(output)
    assert contents(source) == before
    assert after.keys() == before.keys() | {"fog.json"}
    fogged = [row for row in manifest(output) if row["fogged"]]
    assert {name for name in before if after[name] != before[name]} == {row["image"] for row in fogged}
    assert [row["split"] for row in fogged] == ["train"] * 6 + ["val"] * 3
    for row in fogged:
        fog = Fog(row["beta"], row["light"], row["centres"])
        assert np.array_equal(read_image(output / row["image"]), fog.apply(read_image(source / row["image"])))


def test_a_seed_gives_one_result_whatever_the_workers_the_order_and_the_place(run, tmp_path):
    data = yolo_set(tmp_path / "a")
    listed = yolo_set(tmp_path / "elsewhere/b")
    put(listed.with_name("mine.txt"), "".join(f"images/train/train{number}.png\n" for number in range(9, -1, -1)))
    put(listed, YAML.replace("images/train", "mine.txt"))
    for name, source, seed, workers in (("one", data, 5, 1), ("four", listed, 5, 4), ("other", data, 6, 1)):
        run("fogify", source, "-o", tmp_path / name, "--seed", seed, "--workers", workers)
    one, four, other = (contents(tmp_path / name / "images") for name in ("one", "four", "other"))
    assert len(one) == 20
    assert one == four != other


@pytest.mark.parametrize("style", ["path", "absolute", "list"])
def test_the_new_yaml_leads_to_the_new_images(run, tmp_path, style):
    root = yolo_set(tmp_path / "set", 2, 2).parent
    put(root / "lists/a.txt", f"{root}/images/train/train0.png\n{root}/images/train/train1.png")
    text = {
        "path": f"path: {root}\n{YAML}",
        "absolute": YAML.replace("images/", f"{root}/images/"),
        "list": f"path: ../set\n{YAML.replace('images/train', 'lists/a.txt')}",
    }[style]
    assert run("fogify", put(tmp_path / "configs/mine.yaml", text), "-o", tmp_path / "fog").status == 0
    samples = [sample for split in read_dataset(tmp_path / "fog/mine.yaml").splits.values() for sample in split]
    assert [(each.path.is_relative_to(tmp_path / "fog"), len(each.hulls)) for each in samples] == [(True, 1)] * 4


def test_a_plain_folder_is_copied_whole(run, tmp_path):
    for number in range(4):
        put(tmp_path / f"photos/deep/{number}.jpg", speckle(20, 20, 3))
    put(tmp_path / "photos/README.md", "terms")
    assert run("fogify", tmp_path / "photos", "-o", tmp_path / "fog", "--share", 0.5, "--beta", 0.3).status == 0
    assert sorted(row["beta"] or 0 for row in manifest(tmp_path / "fog")) == [0, 0, 0.3, 0.3]
    assert (tmp_path / "fog/README.md").read_text() == "terms"


def test_overwrite_replaces_the_old_set_and_spares_other_files(run, tmp_path):
    data, output = yolo_set(tmp_path / "clear", 2, 2), tmp_path / "fog"
    stale, notes = put(output / "images/train/old.png", "old"), put(output / "notes.txt", "mine")
    assert refused(run("fogify", data, "-o", output), "not empty", "--overwrite")
    assert run("fogify", data, "-o", output, "--overwrite").status == 0
    assert (stale.exists(), notes.exists()) == (False, True)


@pytest.mark.parametrize("output", [".", "clear", "clear/images", "clear/images/train/fog"])
def test_the_output_cannot_overlap_the_input(run, tmp_path, output):
    data = yolo_set(tmp_path / "clear", 2, 2)
    assert refused(run("fogify", data, "-o", tmp_path / output, "--overwrite"), "never changed")


def test_a_failure_leaves_the_old_output_whole(run, tmp_path):
    data, output = yolo_set(tmp_path / "clear"), tmp_path / "fog"
    run("fogify", data, "-o", output)
    before, image = contents(output), tmp_path / "clear/images/val/val3.png"
    image.write_bytes(image.read_bytes()[:200])
    assert refused(run("fogify", data, "-o", output, "--share", 1, "--overwrite"), "val3.png", "damaged")
    assert contents(output) == before


def test_vrs_sd_v2_from_masati_as_its_makers_ship_it(run, tmp_path):
    box = "<name>boat</name><bndbox><xmin>10</xmin><ymin>20</ymin><xmax>{}</xmax><ymax>22</ymax></bndbox>"
    for folder, count, right in (("ship", 12, 12), ("coast_ship", 10, 16), ("multi", 8, 60), ("water", 5, None)):
        for number in range(count):
            put(tmp_path / f"masati/{folder}/{folder[0]}{number}.png", speckle(100, 100, 3))
            if right:
                labels = f"<annotation><object>{box.format(right)}</object></annotation>"
                put(tmp_path / f"masati/{folder}_labels/{folder[0]}{number}.xml", labels)
    result = run("dataset", "vrs-sd-v2", tmp_path / "masati", "-o", tmp_path / "vrs")
    assert [int(line.split()[-2]) for line in result.out.splitlines()[1:]] == [12, 10, 0, 0, 8, 30, 30]
    dataset = read_dataset(tmp_path / "vrs/data.yaml")
    assert dataset.names == ("ship",)
    assert {split: len(its) for split, its in dataset.splits.items()} == {"train": 24, "val": 3, "test": 3}
    assert [row["split"] for row in manifest(tmp_path / "vrs") if row["fogged"]] == ["train"] * 7 + ["val", "test"]
    ship = next(sample for sample in dataset.splits["train"] if sample.path.name.startswith("m"))
    assert ship.hulls.envelopes()[0] == pytest.approx([10, 20, 60, 22])


def test_vrs_sd_v2_keeps_a_given_split_and_drops_empty_images(run, tmp_path):
    yolo_set(tmp_path / "masati", 4, 3)
    put(tmp_path / "masati/labels/val/val0.txt", "")
    run("dataset", "vrs-sd-v2", tmp_path / "masati", "-o", tmp_path / "vrs")
    splits = read_dataset(tmp_path / "vrs").splits
    assert [sample.path.stem for sample in splits["val"]] == ["val1", "val2"]
    assert len(splits["train"]) == 4
