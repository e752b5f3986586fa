"""The French catalogue is complete, current and compiled. `make messages` updates it."""

import ast
import re
from pathlib import Path

import polib
import pytest
from django.utils.translation.template import templatize

from labsite.cli import PRODUCT_APPS

PACKAGES = [Path(__file__).parents[2] / name for name in PRODUCT_APPS]
CATALOGUE = PACKAGES[0] / "locale/fr/LC_MESSAGES/django.po"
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


def marked_strings():
    for pattern, read in (("*.py", marked_in_python), ("*.html", marked_in_template)):
        for package in PACKAGES:
            for path in package.rglob(pattern):
                yield from read(path)


@pytest.fixture
def catalogue():
    return polib.pofile(CATALOGUE.read_text())


def test_the_catalogue_lists_the_strings_in_the_source(catalogue):
    assert {entry.msgid for entry in catalogue} == set(marked_strings())


def test_every_string_is_translated_with_its_placeholders(catalogue):
    assert [entry.msgid for entry in catalogue if not entry.translated()] == []
    for entry in catalogue:
        source, french = entry.msgid_plural or entry.msgid, entry.msgstr or entry.msgstr_plural[1]
        assert set(PLACEHOLDER.findall(french)) == set(PLACEHOLDER.findall(source)), source


def test_the_compiled_catalogue_is_current(catalogue):
    def contents(entries):
        return {(e.msgctxt, e.msgid): (e.msgstr, dict(e.msgstr_plural)) for e in entries}

    compiled = polib.mofile(str(CATALOGUE.with_suffix(".mo")))
    assert contents(compiled) == contents(catalogue)
