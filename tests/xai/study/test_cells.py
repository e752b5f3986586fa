import numpy as np
import pytest
from PIL import Image

from tests.xai.study.drawn import write_cells
from xai.study.cells import read_cells
from xai.study.recipe import StudyError


def test_unreadable_files_are_listed_and_skipped(tmp_path):
    folder = write_cells(tmp_path, ["P1"], each=1) / "Uninfected"
    whole = (folder / "P1_cell_00.png").read_bytes()
    (folder / "cut.png").write_bytes(whole[: len(whole) // 2])
    (folder / "empty.png").touch()
    (folder / "gone.png").symlink_to("nowhere")
    (folder / "Thumbs.db").write_text("not meant as an image")
    cells = read_cells(tmp_path, 224)
    assert cells.infected.tolist() == [False, True]
    assert sorted(cells.skipped) == [
        "cut.png: The image is damaged or was cut off. Send the whole file again.",
        "empty.png: The file is empty.",
        "gone.png: No such file or directory.",
    ]


@pytest.mark.parametrize(
    ("names", "pattern", "patients"),
    [
        (["C33P1thinF_IMG", "C33ThinF_IMG", "C3thin_original"], [], {"c33", "c3"}),
        (["KSM-01_a", "ksm-01_b", "KSM-02"], [], {"ksm-01", "ksm-02"}),
        (["IMG_7_p1", "IMG_8_p1", "IMG_9_p2"], [r"_p(\d+)"], {"1", "2"}),
    ],
)
def test_the_patient_is_read_from_the_name(tmp_path, names, pattern, patients):
    assert set(read_cells(write_cells(tmp_path, names, each=1), 224, *pattern).patients) == patients


def test_a_name_without_a_patient_is_not_guessed(tmp_path):
    folder = write_cells(tmp_path, ["P1"], each=1) / "Uninfected"
    (folder / "P1_cell_00.png").rename(folder / "0001.png")
    with pytest.raises(StudyError, match=r"0001.png does not say whose cell it is. --patient"):
        read_cells(tmp_path, 224)


def test_a_phones_heic_is_read(tmp_path):
    folder = write_cells(tmp_path, ["P1"], each=1) / "Uninfected"
    Image.open(folder / "P1_cell_00.png").save(folder / "P2_a.HEIC")
    assert read_cells(tmp_path, 224).patients.tolist() == ["p1", "p1", "p2"]


def test_the_papers_view_is_the_middle_of_256_pixels(tmp_path):
    (tmp_path / "Uninfected").mkdir()
    pixels = np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "Uninfected" / "P1_a.png")
    assert np.array_equal(read_cells(tmp_path, 256).view(0), pixels[16:240, 16:240])


def test_the_fingerprint_follows_labels_and_not_the_folders_place(tmp_path):
    first, second = (write_cells(tmp_path / name, ["P1"], each=1) for name in "ab")
    before = read_cells(first, 224).fingerprint
    assert read_cells(second, 224).fingerprint == before
    (second / "Uninfected/P1_cell_00.png").rename(second / "Parasitized/P1_cell_00.png")
    assert read_cells(second, 224).fingerprint != before
