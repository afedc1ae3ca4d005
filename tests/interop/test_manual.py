"""What the manual points to exists. test_examples.py runs its examples."""

import re
from pathlib import Path

import pytest

import reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@EACH_PAGE
def test_the_source_files_that_a_page_names_exist(page):
    paths = re.findall(r"`((?:ztensor|csrc|tests|tools|benchmarks)/[\w./*]*)`", prose_of(page))
    assert [path for path in paths if not any(ROOT.glob(path.rstrip("/")))] == []


@EACH_PAGE
def test_links_lead_to_a_file_and_a_heading(page):
    text = re.sub(r"`[^`]*`", "", prose_of(page))
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target), path


def test_every_op_is_in_a_table_of_families():
    assert reference.families().get("Other ops") is None
