"""Each format's own rules, and the faults that other tools are known to write."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from diagnosis.training.labels.fields import LabelError
from diagnosis.training.labels.reading import read_fields, read_set
from diagnosis.training.labels.sets import Options
from diagnosis.vision.images import decode
from tests.diagnosis import label_files as files
from tests.diagnosis.label_files import READ, cells_of, photo, write

SHARED = Path(__file__).parents[5] / "shared" / "data"
needs_real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="The real data is not here.")


@pytest.fixture
def folder(tmp_path):
    photo(tmp_path / "a.jpg")
    write(tmp_path / "classes.txt", "\n".join(files.NAMES))
    return tmp_path


def problems(path, **options):
    return [(each.place, each.message) for each in read_set(path, Options(**options)).problems]


TEXTS = {
    "coco": ("a.json", json.dumps(files.coco_document(), indent=1)),
    "yolo": ("a.txt", files.yolo_rows()),
    "voc": ("a.xml", files.voc_text()),
    "nlm": ("a.txt", files.nlm_text()),
}


@pytest.mark.parametrize(("name", "text"), TEXTS.values(), ids=TEXTS)
def test_each_format_gives_the_same_cells_also_as_windows_saves_it(folder, name, text):
    for saved in (text, "\ufeff" + text.replace("\n", " \r\n") + "\r\n\r\n"):
        [field] = read_fields(write(folder / name, saved))
        assert (field.image, field.patient, cells_of(field)) == (folder / "a.jpg", "a.jpg", READ)
    assert read_fields(folder) == [field]


def test_coco_classes_map_by_name_whatever_their_ids(folder):
    document = files.coco_document()
    document["categories"] = [
        {"id": "7", "name": "Red_Blood_Cell"},
        {"id": 3, "name": "a heading that no cell has"},
        {"id": 0, "name": " RING"},
    ]
    [field] = read_fields(write(folder / "a.json", json.dumps(document)))
    assert cells_of(field) == READ


def test_an_unknown_class_is_an_error_until_it_is_given_a_meaning(folder):
    path = files.coco(folder / "a.json", cells=[("troph", (1, 2, 30, 40))])
    with pytest.raises(LabelError, match=r'a.json: annotations\[0\]: The class "troph" is unknown'):
        read_fields(path)
    [field] = read_set(path, Options(classes={"Troph": "trophozoite"})).fields
    assert cells_of(field) == [((1, 2, 30, 40), "infected", "trophozoite")]


def test_every_bad_coco_record_is_listed(folder):
    document = files.coco_document(["a.jpg", "gone.jpg"], cells=[])
    document["images"].append({"id": 0, "file_name": "a.jpg"})
    good = {"image_id": 0, "category_id": 0, "bbox": [1, 1, 9, 9]}
    changes = [
        {"bbox": [1, 1, 0, 9]},
        {"bbox": [900, 1, 9, 9]},
        {"bbox": [1, 1, float("nan"), 9]},
        {"image_id": 5},
        {"category_id": 5, "id": 41},
    ]
    document["annotations"] = [good | change for change in changes] + [good, "text"]
    assert problems(write(folder / "a.json", json.dumps(document))) == [
        ("images[1] (id 1)", 'The image "gone.jpg" is missing.'),
        ("images[2] (id 0)", "An earlier record has the same id."),
        ("annotations[0]", "The box is empty: it measures 0×9. Redraw it or delete it."),
        ("annotations[1]", "The cell at 904.5, 5.5 lies outside the 200×100 image."),
        ("annotations[2]", "bbox: Input should be a finite number."),
        ("annotations[3]", 'No image has the id "5".'),
        ("annotations[4] (id 41)", 'No category has the id "5".'),
        ("annotations[6]", "This record is not a JSON object."),
    ]


def test_a_crowd_and_a_difficult_cell_count_neither_way(folder):
    document = files.coco_document()
    document["annotations"][1]["iscrowd"] = 1
    difficult = files.voc_text().replace("ring</name><difficult>0", "ring</name><difficult>1")
    for path in (
        write(folder / "a.json", json.dumps(document)),
        write(folder / "a.xml", difficult),
    ):
        assert cells_of(*read_fields(path)) == [READ[0], (READ[1][0], "unsure", "")]


def test_labels_of_a_resized_image_are_refused(folder):
    [(_, message)] = problems(files.coco(folder / "a.json", width=400, height=200))
    assert "for an image of 400×200, but the image is 200×100" in message


def test_bad_yolo_rows_are_errors_by_line(folder):
    rows = ["0 .5 .5 .1 .1", "", "0 1.2 .5 .1 .1", "0 .5 .5 .1 .1 .93", "2 .5 .5 .1 .1"]
    rows += ["0 0,5 0,5 0,1 0,1", "0 .5 .5 0 .1", "0 nan .5 .1 .1"]
    with pytest.raises(LabelError) as error:
        read_fields(write(folder / "a.txt", "\n".join(rows)))
    expected = {3: "out of range", 4: "has 6", 5: "no class 2", 6: "point", 7: "empty", 8: "number"}
    for said, (line, words) in zip(str(error.value).splitlines(), expected.items(), strict=True):
        assert said.startswith(f"{folder / 'a.txt'}:{line}: ")
        assert words in said


def test_yolo_classes_are_never_guessed(folder):
    (folder / "classes.txt").unlink()
    with pytest.raises(LabelError, match="need their class names"):
        read_fields(write(folder / "a.txt", files.yolo_rows()))


def test_nothing_in_a_yaml_file_is_run(folder):
    ran = folder / "ran"
    write(folder / "a.txt", files.yolo_rows())
    text = f"names: [ring, rbc]\ndownload: touch {ran}\nx: !!python/object/apply:os.mkdir [{ran}]\n"
    found = read_set(write(folder / "data.yaml", text))
    assert (cells_of(*found.fields), found.problems, ran.exists()) == (READ, [], False)
    assert "nothing is run" in found.notes[0].message


def test_voc_takes_float_corners_and_its_size_from_the_pixels(folder):
    text = files.voc_text([("RBC", (10.5, 20.25, 30.75, 40))], size=(0, 0), filename="old.jpg")
    [field] = read_fields(write(folder / "a.xml", text))
    assert cells_of(field) == [((10.5, 20.25, 30.75, 40), "uninfected", "")]


def test_an_empty_voc_box_is_reported_by_line(folder):
    text = files.voc_text([*files.CELLS, ("ring", (50, 50, 50, 60))])
    assert problems(write(folder / "a.xml", text)) == [
        (5, "The box is empty: it measures 0×10. Redraw it or delete it.")
    ]


def test_xml_entities_are_refused(folder):
    text = '<!DOCTYPE annotation [<!ENTITY a "b">]>' + files.voc_text()
    assert "entities" in problems(write(folder / "a.xml", text))[0][1]


def test_an_nlm_file_that_was_cut_off_is_refused(folder):
    text = files.nlm_text()
    assert problems(write(folder / "a.txt", text.partition("1-2")[0])) == [
        (1, "The file announces 2 cells and holds 1. Is it whole?")
    ]
    assert problems(write(folder / "a.txt", text[:-4])) == [
        (3, "The row needs 6 coordinates and has 5.")
    ]


def test_an_nlm_comment_may_hold_commas(folder):
    text = files.nlm_text().replace("No_Comment", "faint, at the point, unsure")
    assert cells_of(*read_fields(write(folder / "a.txt", text))) == READ


def stained_at(path):
    """The box of the dark patch, as the rest of the product sees the photo."""
    ys, xs = np.nonzero(decode(path.read_bytes()).pixels[..., 1] < 128)
    return xs.min(), ys.min(), xs.max() + 1, ys.max() + 1


def infected_photo(path, orientation):
    pixels = np.full((files.HEIGHT, files.WIDTH, 3), 230, np.uint8)
    pixels[50:70, 120:150] = 20
    return photo(path, orientation, pixels)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_nlm_labels_of_a_rotated_field_land_on_its_parasite(tmp_path, orientation, suffix):
    x0, y0, x1, y1 = stained_at(infected_photo(tmp_path / f"a.{suffix}", orientation))
    cells = [("Parasitized", (120, 50, 150, 70)), ("Parasitized", (135, 60, 135, 60))]
    [field] = read_fields(write(tmp_path / "a.txt", files.nlm_text(cells)))
    centre = ((x0 + x1) / 2, (y0 + y1) / 2)
    assert cells_of(field) == [((x0, y0, x1, y1), "infected", ""), (centre * 2, "infected", "")]


@pytest.mark.parametrize("orientation", [6, 8])
def test_the_stated_size_says_whether_coco_and_voc_boxes_are_upright(tmp_path, orientation):
    upright = tuple(map(int, stained_at(infected_photo(tmp_path / "a.jpg", orientation))))
    for box, (width, height) in (((120, 50, 150, 70), (200, 100)), (upright, (100, 200))):
        cells = [("ring", box)]
        coco = files.coco(tmp_path / "a.json", cells=cells, width=width, height=height)
        for path in (coco, write(tmp_path / "a.xml", files.voc_text(cells, (width, height)))):
            assert read_fields(path)[0].cells[0].box == upright


def test_yolo_boxes_are_upright_and_a_note_says_so(folder):
    photo(folder / "a.jpg", orientation=6)
    found = read_set(write(folder / "a.txt", "0 0.5 0.25 0.2 0.1"))
    assert cells_of(*found.fields) == [((40, 40, 60, 60), "infected", "ring")]
    assert "upright" in found.notes[0].message


def test_a_heic_photo_has_its_upright_size(tmp_path):
    photo(tmp_path / "a.heic", orientation=6)
    write(tmp_path / "classes.txt", "ring")
    picture = decode((tmp_path / "a.heic").read_bytes())
    [field] = read_fields(write(tmp_path / "a.txt", "0 0.5 0.5 1 1"))
    assert field.cells[0].box == (0, 0, picture.width, picture.height)


def test_a_counted_list_keeps_its_count_and_points(tmp_path):
    image = photo(tmp_path / "phone" / "a.jpg")
    row = {"name": "a.jpg", "patient": "C9", "red_cells": 205, "infected": [[4, 5]]}
    [field] = read_fields(write(tmp_path / "phone.json", json.dumps([row])))
    assert (field.image, field.patient, field.red_cells) == (image, "C9", 205)
    assert cells_of(field) == [((4, 5, 4, 5), "infected", "")]


def test_a_file_that_is_no_image_is_named(folder):
    write(folder / "a.jpg", "not a photo")
    ((_, message),) = problems(write(folder / "a.xml", files.voc_text()))
    assert message.startswith('"a.jpg": The file is not an image.')


@needs_real_data
def test_real_voc_and_nlm_files():
    [blood] = read_fields(SHARED / "formats/BloodImage_00007.xml")
    assert (blood.red_cells, cells_of(blood)[0]) == (17, ((193, 92, 387, 285), "white_cell", ""))
    options = Options(images=SHARED / "phone/test")
    found = read_set(SHARED / "formats/IMG_20150621_112023.txt", options)
    assert (found.problems, found.fields[0].red_cells) == ([], 187)
    assert found.split_of(found.fields[0]) == "test"


@needs_real_data
def test_nlm_points_of_a_real_rotated_infected_field(tmp_path):
    counted = read_fields(SHARED / "phone/test.json")[1]
    with Image.open(counted.image) as image:
        assert (image.size, image.getexif()[0x0112]) == ((5312, 2988), 8)
    # Orientation 8: the upright image's top edge is the stored raster's right edge.
    points = [("Parasitized", (5312 - cell.box[1], cell.box[0]) * 2) for cell in counted.cells]
    path = write(tmp_path / f"{counted.image.stem}.txt", files.nlm_text(points, (5312, 2988)))
    [field] = read_set(path, Options(images=counted.image.parent)).fields
    assert len(field.cells) == 7
    assert field.cells == counted.cells
