"""Finding a set's files and its test part, in the folders that labelling tools make."""

import json

import pytest

from diagnosis.training.labels.fields import LabelError
from diagnosis.training.labels.reading import holds_fields, read_fields, read_set
from diagnosis.training.labels.sets import Options
from tests.diagnosis import label_files as files
from tests.diagnosis.label_files import READ, cells_of, photo, write

YOLO, VOC, NLM = files.yolo_rows(), files.voc_text(), files.nlm_text()
NAMES = "names:\n  0: ring\n  1: red blood cell\n"
PHOTO = None


def coco(*images):
    return json.dumps(files.coco_document(images))


# In each, a is for training and b is for testing.
LAYOUTS = {
    "coco beside images": {
        "train.json": coco("images/a.jpg"),
        "test.json": coco("images\\b.jpg"),
        "images/a.jpg": PHOTO,
        "images/b.JPG": PHOTO,
        "__MACOSX/._train.json": "\0",
    },
    "coco 2017": {
        "annotations/instances_train2017.json": coco("a.jpg"),
        "annotations/instances_test2017.json": coco("C:\\Users\\lab\\b.jpg"),
        "train2017/a.jpg": PHOTO,
        "test2017/b.jpg": PHOTO,
    },
    "coco in each folder": {
        "train/_annotations.coco.json": coco("a.jpg"),
        "test/_annotations.coco.json": coco("b.jpg"),
        "train/a.jpg": PHOTO,
        "test/b.jpg": PHOTO,
        "README.dataset.txt": "Some words.",
    },
    "ultralytics": {
        "data.yaml": f"path: /gone\ntrain: images/x\nval: images/x\ntest: [images/y]\n{NAMES}",
        "images/x/a.jpg": PHOTO,
        "images/y/b.png": PHOTO,
        "labels/x/a.txt": YOLO,
        "labels/y/b.txt": YOLO,
    },
    "roboflow": {
        "data.yaml": f"train: ../train/images\ntest: ../test/images\n{NAMES}",
        "train/images/a.jpg": PHOTO,
        "test/images/b.jpg": PHOTO,
        "train/labels/a.txt": YOLO,
        "test/labels/b.txt": YOLO,
    },
    "yolo with lists": {
        "set.yml": f"train: train.txt\ntest: test.txt\n{NAMES}",
        "train.txt": "./images/a.jpg\n",
        "test.txt": "images/b.jpg\n\n",
        "images/a.jpg": PHOTO,
        "images/b.jpg": PHOTO,
        "labels/a.txt": YOLO,
        "labels/b.txt": YOLO,
    },
    "darknet": {
        "obj.names": "ring\nrbc\n",
        "notes.json": '{"categories": []}',
        "test.txt": "data/obj/b.jpg",
        "obj/a.jpg": PHOTO,
        "obj/b.jpg": PHOTO,
        "obj/a.txt": YOLO,
        "obj/b.txt": YOLO,
    },
    "voc": {
        "Annotations/a.xml": VOC,
        "Annotations/b.xml": VOC,
        "JPEGImages/a.jpg": PHOTO,
        "JPEGImages/b.jpg": PHOTO,
        "ImageSets/Main/trainval.txt": "a\n",
        "ImageSets/Main/test.txt": "b\n",
    },
    "nlm": {
        "train/142C38P3thinF/GT/a.txt": NLM,
        "train/142C38P3thinF/Img/a.jpg": PHOTO,
        "test/143C39P4thinF/GT/b.txt": NLM,
        "test/143C39P4thinF/Img/b.jpg": PHOTO,
    },
}


def lay_out(folder, layout):
    for name, text in layout.items():
        photo(folder / name) if text is PHOTO else write(folder / name, text)
    return folder


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_set_is_found_whole_and_its_test_part_is_known(tmp_path, monkeypatch, layout):
    monkeypatch.chdir(lay_out(tmp_path, layout))
    for path in (tmp_path, type(tmp_path)(".")):
        assert holds_fields(path)
        assert {each.image.stem: cells_of(each) for each in read_fields(path)} == {
            "a": READ,
            "b": READ,
        }
        assert [each.image.stem for each in read_fields(path, with_test=False)] == ["a"]


@pytest.mark.parametrize(
    ("layout", "part"),
    [
        ("coco 2017", "annotations/instances_test2017.json"),
        ("coco in each folder", "test"),
        ("ultralytics", "labels/y"),
        ("roboflow", "test"),
        ("voc", "Annotations/b.xml"),
        ("nlm", "test/143C39P4thinF/GT/b.txt"),
    ],
)
def test_the_test_part_is_known_when_given_alone(tmp_path, layout, part):
    found = read_set(lay_out(tmp_path, LAYOUTS[layout]) / part)
    assert (found.problems, [found.split_of(each) for each in found.fields]) == ([], ["test"])


@pytest.mark.parametrize(
    ("layout", "image"),
    [
        ("ultralytics", "images/x/c.jpg"),
        ("darknet", "obj/c.jpg"),
        ("voc", "JPEGImages/c.jpg"),
        ("nlm", "train/142C38P3thinF/Img/c.jpg"),
    ],
)
def test_an_image_with_no_label_file_is_never_an_empty_field(tmp_path, layout, image):
    lay_out(tmp_path, LAYOUTS[layout] | {image: PHOTO})
    with pytest.raises(LabelError, match=r"c\.jpg: It has no label file"):
        read_fields(tmp_path)
    found = read_set(tmp_path, Options(skip_unlabelled=True))
    assert (found.problems, len(found.fields)) == ([], 2)
    assert [note.file for note in found.notes] == [tmp_path / image]


def test_a_label_file_needs_exactly_one_image(tmp_path):
    extra = {"labels/x/c.txt": YOLO, "images/x/a.png": PHOTO}
    said = map(str, read_set(lay_out(tmp_path, LAYOUTS["ultralytics"] | extra)).problems)
    text = "\n".join(said)
    assert 'a.txt: It could belong to "a.jpg" and "a.png"' in text
    assert "c.txt: No image has this file's name" in text


def test_a_folder_of_two_formats_needs_a_choice(tmp_path):
    lay_out(tmp_path, {"a.jpg": PHOTO, "a.xml": VOC, "all.json": coco("a.jpg")})
    with pytest.raises(LabelError, match="holds COCO and Pascal VOC labels"):
        read_fields(tmp_path)
    assert read_set(tmp_path, Options(format="voc")).format == "Pascal VOC"


def test_patients_come_from_nlm_folders_and_from_file_names(tmp_path):
    lay_out(tmp_path / "one", LAYOUTS["nlm"])
    assert [each.patient for each in read_fields(tmp_path / "one")] == ["C39", "C38"]
    lay_out(tmp_path / "two", {"patient-17_a.jpg": PHOTO, "patient-17_a.xml": VOC})
    assert [each.patient for each in read_fields(tmp_path / "two")] == ["patient-17"]


def test_single_cells_are_not_fields(tmp_path):
    lay_out(tmp_path, {"Parasitized/a.png": PHOTO, "notes.txt": "Words.", "cells.tar.gz": ""})
    assert not holds_fields(tmp_path)
    assert not holds_fields(tmp_path / "cells.tar.gz")
    with pytest.raises(LabelError, match="no such file"):
        read_fields(tmp_path / "gone.json")
