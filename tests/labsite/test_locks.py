from labsite.db import locks


def is_free(name):
    try:
        with locks.hold(name, wait=False):
            return True
    except BlockingIOError:
        return False


def test_a_lock_has_one_holder_until_it_is_let_go(db):
    with locks.hold("one"):
        assert (is_free("one"), is_free("another")) == (False, True)
    assert is_free("one")


def test_on_postgresql_it_holds_between_homes(db, postgres_url, settings, tmp_path):
    with locks.hold("one"):
        settings.SMEARLAB_HOME = tmp_path
        assert not is_free("one")
