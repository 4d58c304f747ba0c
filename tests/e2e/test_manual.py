"""The manual agrees with itself and with the tree."""

import re
from collections import Counter

import pytest
from driver import ROOT

MANUAL = sorted(ROOT.glob("docs/*.md"))
TOP_FOLDERS = [
    each
    for each in ROOT.iterdir()
    if each.is_dir() and each.name != "build" and each.name[0] != "."
]
PAGES = sorted([*ROOT.glob("*.md"), *(page for top in TOP_FOLDERS for page in top.rglob("*.md"))])
ARCHITECTURE = ROOT / "docs/architecture.md"
SOURCE_FOLDERS = ["include", "plugin", "lib", "cli", "host-shims", "tests"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", prose(page))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    slugs = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {*slugs, *(f"{slug}-{n}" for slug, count in slugs.items() for n in range(1, count))}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_anchor_leads_somewhere(page):
    local = [link for link in links(page) if "://" not in link]
    assert [link for link in local if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("name", ["README.md", "docs/README.md"])
def test_each_first_page_links_every_page(name):
    first = ROOT / name
    linked = {(first.parent / link.partition("#")[0]).resolve() for link in links(first)}
    assert {*MANUAL, *ROOT.glob("*.md")} - linked == {first}


def test_the_architecture_lists_every_source_folder():
    listed = re.findall(r"`([\w./-]+)/`", ARCHITECTURE.read_text())
    folders = [each for top in SOURCE_FOLDERS for each in (ROOT / top).iterdir() if each.is_dir()]
    paths = {str(each.relative_to(ROOT)) for each in folders if each.name[0] not in "._"}
    assert paths - set(listed) == set()


def test_every_file_that_the_architecture_names_exists():
    named = re.findall(r"`([\w/-]+\.[ch])`", ARCHITECTURE.read_text())
    assert named
    assert [path for path in named if not (ROOT / path).is_file()] == []


def test_the_manual_stays_short():
    """The reference is generated, and only looked up."""
    words = sum(len(page.read_text().split()) for page in MANUAL if page.name != "reference.md")
    assert words < 32_000, "cut topics and repeats, not the words that explain"
