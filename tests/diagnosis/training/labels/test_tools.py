"""Sets as CVAT, Label Studio and Roboflow export them."""

import json

import pytest

from diagnosis.training.labels.reading import read_fields, read_set
from diagnosis.training.labels.sets import Options
from tests.diagnosis import label_files as files
from tests.diagnosis.label_files import READ, cells_of, photo, write

HOST = (10, 20, 50, 60)


def with_attributes(folder, attributes, kind="coco", name="RBC", **options):
    photo(folder / "a.jpg")
    if kind == "coco":
        document = files.coco_document(cells=[(name, HOST)])
        document["annotations"][0]["attributes"] = {"occluded": True, "rotation": 0.0, **attributes}
        return read_set(write(folder / "a.json", json.dumps(document)), Options(**options))
    tags = "".join(
        f"<attribute><name>{key}</name><value>{value}</value></attribute>"
        for key, value in attributes.items()
    )
    text = files.voc_text([(name, HOST)]).replace(
        "</bndbox>", f"</bndbox><attributes>{tags}</attributes>"
    )
    return read_set(write(folder / "a.xml", text), Options(**options))


@pytest.mark.parametrize("kind", ["coco", "voc"])
@pytest.mark.parametrize(
    ("attributes", "meaning"),
    [
        ({"infected": True}, ("infected", "")),
        ({"Infected": "no", "stage": "__undefined__"}, ("uninfected", "")),
        ({"stage": "ring", "parasitised": "yes"}, ("infected", "ring")),
        ({"status": "infected"}, ("infected", "")),
        ({"difficult": True, "infected": True}, ("unsure", "")),
    ],
    ids=str,
)
def test_an_attribute_that_names_a_class_is_read(tmp_path, kind, attributes, meaning):
    found = with_attributes(tmp_path, attributes, kind)
    assert (found.problems, found.notes) == ([], [])
    assert cells_of(found.fields[0]) == [(HOST, *meaning)]


def test_no_attribute_is_dropped_unsaid(tmp_path):
    assert '"focus" is not read' in with_attributes(tmp_path, {"focus": "good"}).notes[0].message
    for attributes, name in [
        ({"pf": True}, "RBC"),
        ({"species": "vivax"}, "RBC"),
        ({"infected": False}, "ring"),
    ]:
        [problem] = with_attributes(tmp_path, attributes, name=name).problems
        assert f'attribute "{next(iter(attributes))}"' in problem.message
    told = with_attributes(tmp_path, {"pf": True}, classes={"pf:True": "infected"})
    ignored = with_attributes(tmp_path, {"pf": True}, ignored_attributes=["pf"])
    assert [each.fields[0].cells[0].label for each in (told, ignored)] == ["infected", "uninfected"]


@pytest.mark.parametrize(
    "inside",
    [
        [("ring", (20, 30, 30, 40))],
        [("gametocyte", (12, 22, 20, 30)), ("ring", (41, 50, 51, 58))],
        [("ring", (9, 19, 51, 61))],
        [("infected", HOST), ("ring", (20, 30, 30, 40))],
    ],
    ids=["one", "two", "boxed again", "in an infected cell"],
)
def test_parasites_inside_a_cell_make_one_infected_cell(tmp_path, inside):
    neighbour = (28, 20, 68, 60)
    cells = [*inside, ("RBC", (38, 0, 78, 40)), ("RBC", HOST), ("schizont", neighbour)]
    [field] = read_fields(files.coco(tmp_path / "a.json", cells=cells))
    assert len(field.cells) == 3
    assert ((38, 0, 78, 40), "uninfected", "") in cells_of(field)
    assert [each[1] for each in cells_of(field) if each[0] in (HOST, neighbour)] == ["infected"] * 2


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("images/1/cb0618f6-a.jpg", "cb0618f6-a.jpg"),
        ("..\\..\\label-studio\\media\\upload\\4\\cb0618f6-a.jpg", "cb0618f6-a.jpg"),
        ("/data/upload/4/cb0618f6-a.jpg", "a.jpg"),
        ("/data/local-files/?d=smears/day%201/a.jpg", "day 1/a.jpg"),
    ],
)
def test_an_image_is_found_whatever_path_the_tool_wrote(tmp_path, written, stored):
    image = photo(tmp_path / "images" / stored)
    write(tmp_path / "result.json", json.dumps(files.coco_document([written])))
    [field] = read_fields(tmp_path)
    assert (field.image, cells_of(field)) == (image, READ)


def test_augmented_copies_share_a_patient_and_a_side(tmp_path):
    files.coco(tmp_path / "test" / "_annotations.coco.json", ["a_jpg.rf.01.jpg"])
    names = ["a_jpg.rf.02.jpg", "b_jpg.rf.03.jpg", "b_jpg.rf.04.jpg", "c.jpg", "c_flip_aug2.jpg"]
    files.coco(tmp_path / "train" / "_annotations.coco.json", names)
    patients = [field.patient for field in read_fields(tmp_path, with_test=False)]
    assert patients == ["b.jpg", "b.jpg", "c.jpg", "c.jpg"]


@pytest.mark.parametrize("labels", ["GT_updated/TF1_CS7", "TF1_CS7"])
def test_nlms_thick_films(tmp_path, labels):
    photo(tmp_path / "TF1_CS7" / "a.jpg")
    rows = "1-1,Parasite,No_Comment,Circle,2,50,40,53,44\n1-2,White_Blood_Cell,,Point,1,90,20"
    write(tmp_path / labels / "a.txt", f"2,200,100\n{rows}")
    (field,) = read_fields(tmp_path)
    assert field.patient == "TF1_CS7"
    assert [cell.box for cell in field.cells] == [(45, 35, 55, 45), (90, 20, 90, 20)]


def test_voc_with_a_label_in_place_of_a_name(tmp_path):
    photo(tmp_path / "images" / "a.jpg")
    text = files.voc_text([("plasmodium", HOST)]).replace("<name>", "<label>")
    write(tmp_path / "annotations" / "a.xml", text.replace("</name>", "</label>"))
    assert cells_of(read_fields(tmp_path)[0]) == [(HOST, "infected", "")]


@pytest.mark.parametrize(("mark", "between", "end"), [("", ",", "\n"), ("\ufeff", ";", "\r\n")])
def test_a_table_of_boxes_is_read_by_its_headings(tmp_path, mark, between, end):
    for name in "ab":
        photo(tmp_path / "images" / f"{name}.jpg")
    rows = ["Image_ID,class,confidence,ymin,xmin,ymax,xmax", "b.jpg,NEG,1,0,0,0,0"]
    rows += [f"a.jpg,{name},1,{y0},{x0},{y1},{x1}" for name, (x0, y0, x1, y1) in files.CELLS]
    write(tmp_path / "Train.csv", mark + end.join(rows).replace(",", between))
    write(tmp_path / "Test.csv", "Image_ID\nc.jpg")
    assert [cells_of(field) for field in read_fields(tmp_path)] == [[], READ]
    write(tmp_path / "Train.csv", "\n".join([*rows, "a.jpg,ring,1,5,5"]))
    assert [problem.place for problem in read_set(tmp_path).problems] == [5]
