import pytest

from diagnosis.patients.names import Name, is_same, may_be_same


def may_be(one, other):
    return may_be_same(Name.parse(one), Name.parse(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Aïssa N’Guessan", "NGUESSAN, Aisa"),
        ("Aissa Nguessan", "Aissa Marie Nguessan"),
        ("Abdul Rahman Yusuf", "Yusuf Abdulrahman"),
        ("Mrs. Grace Akello", "Grace Akello"),
        ("Akello Twin 1", "Akello twin I"),
        ("Baby of Grace Akello", "Bébé de Grace Akello"),
        ("Baby", "baby"),
    ],
)
def test_one_person(one, other):
    for pair in ((one, other), (other, one)):
        assert is_same(*pair)
        assert may_be(*pair)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Akello Grace Twin1", "Akello Grace Twin2"),
        ("Akello Grace Twin A", "Akello Grace Twin B"),
        ("Akello Grace II", "Akello Grace III"),
        ("Diallo Awa J1", "Diallo Awa J2"),
        ("1st twin of Akello Grace", "2nd twin of Akello Grace"),
        ("Rehema Achieng", "Baby of Rehema Achieng"),
        ("Rehema Achieng", "B/O Rehema Achieng"),
        ("Rehema Achieng", "Mtoto wa Rehema Achieng"),
        ("Awa Diallo", "Nouveau-né de Awa Diallo"),
        ("Awa Diallo", "Ama Diallo"),
    ],
)
def test_two_people(one, other):
    for pair in ((one, other), (other, one)):
        assert not is_same(*pair)
        assert not may_be(*pair)


@pytest.mark.parametrize(
    "other",
    [
        *("John Okello Jr", "Mama John Okello", "Mrs John Okello", "Omwana wa John Okello"),
        *("Omwana John Okello", "BO John Okello", "By. John Okello", "Babyof John Okello"),
    ],
)
def test_a_relative_is_asked_about_under_a_known_code_and_without_one(other):
    assert not is_same("Mr John Okello", other)
    assert may_be("Mr John Okello", other)


@pytest.mark.parametrize(
    ("baby", "mother"),
    [("By. Siti Nurhaliza", "Siti Nur Haliza"), ("BO Marieclaire Uwase", "Marie Claire Uwase")],
)
def test_spacing_hides_no_word_in_front(baby, mother):
    assert not is_same(baby, mother)
    assert not is_same(mother, baby)


@pytest.mark.parametrize(
    ("one", "other"),
    [("Baby boy of", "Baby girl of"), ("S/O", "D/O"), ("Mama", "Baba"), ("Wife of", "Husband of")],
)
def test_relatives_of_one_person_differ_by_their_sex(one, other):
    assert not is_same(f"{one} Mrs Grace Akello", f"{other} Mrs Grace Akello")
    assert is_same(f"{one} Mrs Grace Akello", f"{one} Grace Akello")
