import json

import numpy as np
import PIL.Image
import pytest
from labelled import YAML, geotiff, put, speckle, yolo_set

from geoship.datasets import read_dataset, read_image
from geoship.errors import GeoshipError

IMAGE = speckle(100, 200, 3)
BOXES = [[20, 10, 60, 30], [100, 50, 120, 90]]
NAMES = "names: [cargo, tug]\n"
YOLO = "0 0.2 0.2 0.2 0.2\n1 0.55 0.7 0.1 0.4\n"
ORIENTED = "0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3\n1 0.5 0.5 0.6 0.5 0.6 0.9 0.5 0.9\n"
DOTA = "imagesource:GoogleEarth\ngsd:0.5\n20 10 60 10 60 30 20 30 cargo 0\n100 50 120 50 120 90 100 90 tug\n"
VOC = """<annotation><size><width>200</width><height>100</height></size>
<object><name>cargo</name><bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>30</ymax></bndbox></object>
<object><name>tug</name><bndbox><xmin>100</xmin><ymin>50</ymin><xmax>120</xmax><ymax>90</ymax></bndbox></object>
</annotation>"""
COCO = json.dumps(
    {
        "images": [{"id": 7, "file_name": "a.png"}, {"id": 8, "file_name": "b.png"}],
        "categories": [{"id": 9, "name": "tug"}, {"id": 3, "name": "cargo"}],
        "annotations": [
            {"image_id": 7, "category_id": 3, "bbox": [20, 10, 40, 20]},
            {"image_id": 7, "category_id": 9, "bbox": [100, 50, 20, 40]},
            {"image_id": 8, "category_id": 9, "bbox": [0, 0, 200, 100], "iscrowd": 1},
        ],
    },
    indent=1,
)
LAYOUTS = {
    "yolo": ("images/train", {"labels/train/a.txt": YOLO, "data.yaml": f"train: images/train\n{NAMES}"}),
    "oriented": ("train/images", {"train/labels/a.txt": ORIENTED, "data.yaml": f"train: ../train/images\n{NAMES}"}),
    "beside": ("", {"a.txt": YOLO, "classes.txt": "cargo\ntug\n"}),
    "typed": ("images", {"labels/a.txt": "\ufeff\r\n" + YOLO.replace(" ", "\t ").replace("\n", " \r\n\r\n")}),
    "windows": ("images/train", {"labels/train/a.txt": YOLO, "data.yaml": "path: C:\\set\nTrain: images\\train"}),
    "dota": ("train/images", {"train/labelTxt/a.txt": DOTA}),
    "voc": ("JPEGImages", {"Annotations/a.xml": VOC, "ImageSets/Main/train.txt": "a\nb\n"}),
    "coco": ("train2017", {"annotations/instances_train2017.json": COCO}),
    "coco inside": ("train", {"train/_annotations.coco.json": COCO}),
    "coco named": ("images", {"ships.json": COCO, "data.yaml": f"train: ships.json\n{NAMES}"}),
}


def lay_out(root, layout, change=lambda text: text):
    folder, files = LAYOUTS[layout]
    for name in ("a.png", "b.png"):
        put(root / folder / name, IMAGE)
    put(root / folder / "._a.png", "what macOS leaves")
    for name, text in files.items():
        put(root / name, change(text))
    return root


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_format_gives_the_same_boxes(tmp_path, layout):
    dataset = read_dataset(lay_out(tmp_path, layout))
    ships, negative = dataset.splits["train"]
    assert dataset.names == (("class 0", "class 1") if layout in ("typed", "windows") else ("cargo", "tug"))
    assert ships.hulls.envelopes() == pytest.approx(np.array(BOXES), abs=1e-4)
    assert ships.hulls.label.tolist() == [0, 1]
    assert ships.hulls.oriented.tolist() == [layout in ("oriented", "dota")] * 2
    assert (negative.width, negative.height, len(negative.hulls)) == (200, 100, 0)


def test_an_oriented_row_is_measured_in_pixels_on_an_oblong_image(tmp_path):
    put(tmp_path / "a.png", IMAGE)
    put(tmp_path / "a.txt", "0 0.1 0.2 0.3 0.5 0.27 0.58 0.07 0.28")
    hulls = read_dataset(tmp_path).splits["train"][0].hulls
    assert [*hulls.length, *hulls.beam, *hulls.angle] == pytest.approx([50, 10, np.arctan2(3, 4)], abs=1e-4)


def test_boxes_drawn_before_an_image_was_shrunk_shrink_with_it(tmp_path):
    lay_out(tmp_path, "voc", lambda text: text.replace(">200</w", ">400</w").replace(">100</h", ">200</h"))
    assert read_dataset(tmp_path).splits["train"][0].hulls.envelopes() == pytest.approx(np.array(BOXES) / 2)


@pytest.mark.parametrize(
    ("layout", "good", "bad", "message"),
    [
        ("yolo", "0.55 0.7", "0,55 0,7", r"a.txt, line 2: .*numbers"),
        ("yolo", "0.55 0.7", "nan 0.7", r"a.txt, line 2: .*numbers"),
        ("yolo", "0.55 0.7", "110 70", r"a.txt, line 2: .*fractions"),
        ("yolo", "0.55 0.7", "1.5 0.7", r"a.txt, line 2: .*outside"),
        ("yolo", "0.1 0.4", "0.1", r"a.txt, line 2: .*not a label"),
        ("yolo", "0.1 0.4", "0.1 0.4 0.9", r"a.txt, line 2: .*not a label"),
        ("yolo", "0.1 0.4", "-0.1 0.4", r"a.txt, line 2: .*no width"),
        ("yolo", "\n1 ", "\n2 ", r"a.txt, line 2: the class 2 is not one of"),
        ("yolo", "\n1 ", "\n0.5 ", r"a.txt, line 2: the class 0.5"),
        ("oriented", "0.5 0.9\n", "0.5 0.9 0.8\n", r"a.txt, line 2: neither"),
        ("dota", "120 90", "120 9O", r"a.txt, line 4: .*numbers"),
        ("voc", "<xmax>120</xmax>", "", r"a.xml, line 3: .*four sides"),
        ("voc", "</xmax><ymax>90", "<ymax>90", r"a.xml, line 3: not valid XML"),
        ("voc", "a\nb", "a\nc", r"train.txt, line 2: there is no image 'c'"),
        ("coco", '"id": 7,', '"id": 7', r"2017.json, line 5: not valid JSON"),
        ("coco", '"category_id": 3', '"category_id": 4', r"2017.json, annotations\[0\]: .*category 4"),
        ("coco", '"bbox"', '"box"', r"2017.json: .*bbox.*annotations\[0\]"),
        ("coco named", "b.png", "c.png", r"ships.json: cannot find its image c.png"),
        ("yolo", "tug]", "tug", r"data.yaml, line 3: not valid YAML"),
        ("yolo", "[cargo, tug]", "{0: cargo, 2: tug}", r"data.yaml: .*no gap"),
        ("yolo", "images/train", "images/trian", r"data.yaml: .*trian, do not exist"),
        ("yolo", "tug]", "!!bool tug]", r"data.yaml: not valid YAML"),
        ("yolo", "images/train", "~nobody-at-all/" + "a" * 300, r"data.yaml: .*do not exist"),
        ("voc", "a\nb", "a" * 300, r"train.txt, line 1: there is no image"),
        ("dota", "120 90", "120 1e300", r"a.txt, line 4: .*far outside"),
        ("coco", '"tug"', r'"tug\u0000"', r"annotations\[1\]: .*control character"),
    ],
)
def test_a_fault_names_its_file_and_line(tmp_path, layout, good, bad, message):
    with pytest.raises(GeoshipError, match=message):
        read_dataset(lay_out(tmp_path, layout, lambda text: text.replace(good, bad)))


def test_a_missing_split_or_missing_labels_are_said(tmp_path, caplog):
    data = yolo_set(tmp_path, 1, 1)
    (tmp_path / "labels/val/val0.txt").unlink()
    put(data, f"{YAML}test: images/test")
    assert [len(split) for split in read_dataset(data).splits.values()] == [1, 1, 0]
    assert "no test images" in caplog.text
    assert "no val image has a label file" in caplog.text


def test_a_link_back_up_adds_no_images(tmp_path):
    data = yolo_set(tmp_path, 2, 1)
    (tmp_path / "images/train/loop").symlink_to(tmp_path / "images/train")
    assert len(read_dataset(data).splits["train"]) == 2


def test_sizes_and_pixels_agree_for_every_kind_of_image(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(IMAGE).save(tmp_path / "turned.jpg", exif=exif)
    put(tmp_path / "grey.png", IMAGE[..., 0])
    put(tmp_path / "colour.png", IMAGE[..., ::-1])
    geotiff(tmp_path / "deep.tif", np.rint(IMAGE.transpose(2, 0, 1) * (3000 / 255)).astype(np.uint16))
    for sample in read_dataset(tmp_path).splits["train"]:
        assert read_image(sample.path).shape == (sample.height, sample.width, 3)
    assert np.array_equal(read_image(tmp_path / "colour.png"), IMAGE)
    assert np.array_equal(read_image(tmp_path / "deep.tif"), IMAGE)
