"""Each app's French catalogue is complete, current and compiled. `make messages` updates them."""

import ast
import re
from pathlib import Path

import polib
import pytest
from django.utils.translation.template import templatize

from labsite.cli import PRODUCT_APPS

PACKAGES = [Path(__file__).parents[2] / name for name in PRODUCT_APPS]
APPS = sorted(found.parent for top in PACKAGES for found in top.rglob("locale"))
MESSAGE_POSITION = {"_": 0, "gettext": 0, "ngettext": 0, "pgettext": 1, "npgettext": 1}
STRING = r"""u?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
TEMPLATE_CALL = re.compile(rf"(?:\b_|\bn?gettext|\bn?pgettext\({STRING}, )\(?({STRING})")
PLACEHOLDER = re.compile(r"%\(\w+\)|\{\w+\}")


def marked_in_python(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            position = MESSAGE_POSITION.get(re.sub(r"_(lazy|noop)$", "", node.func.id))
            if position is not None and isinstance(node.args[position], ast.Constant):
                yield node.args[position].value


def marked_in_template(path):
    return map(ast.literal_eval, TEMPLATE_CALL.findall(templatize(path.read_text())))


def own_files(app, pattern):
    """As for makemessages, a file belongs to the nearest catalogue above it."""
    inner = [other for other in APPS if app in other.parents]
    return [path for path in app.rglob(pattern) if not any(map(path.is_relative_to, inner))]


def marked_in(app):
    marked = {text for path in own_files(app, "*.py") for text in marked_in_python(path)}
    return marked | {text for path in own_files(app, "*.html") for text in marked_in_template(path)}


@pytest.fixture(params=APPS, ids=lambda app: app.name)
def app(request):
    return request.param


@pytest.fixture
def catalogue(app):
    return polib.pofile((app / "locale/fr/LC_MESSAGES/django.po").read_text())


def test_the_catalogue_lists_the_strings_in_the_source(app, catalogue):
    assert {entry.msgid for entry in catalogue} == marked_in(app)


def test_no_string_is_outside_a_catalogue():
    assert [top.name for top in PACKAGES if top not in APPS and marked_in(top)] == []


def test_every_string_is_translated_with_its_placeholders(catalogue):
    assert [entry.msgid for entry in catalogue if not entry.translated()] == []
    for entry in catalogue:
        source, french = entry.msgid_plural or entry.msgid, entry.msgstr or entry.msgstr_plural[1]
        assert set(PLACEHOLDER.findall(french)) == set(PLACEHOLDER.findall(source)), source


def test_the_compiled_catalogue_is_current(app, catalogue):
    def contents(entries):
        return {(e.msgctxt, e.msgid): (e.msgstr, dict(e.msgstr_plural)) for e in entries}

    compiled = polib.mofile(str(app / "locale/fr/LC_MESSAGES/django.mo"))
    assert contents(compiled) == contents(catalogue)
