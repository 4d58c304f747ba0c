"""The manual agrees with itself and with the tree."""

import re
from collections import Counter

import pytest
from driver import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
METHODS = sorted(ROOT.glob("tests/**/*.md"))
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


@pytest.mark.parametrize("page", PAGES + METHODS, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_anchor_leads_somewhere(page):
    local = [link for link in links(page) if "://" not in link]
    assert [link for link in local if not leads_somewhere(page, link)] == []


def test_the_readme_links_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_the_architecture_lists_every_source_folder():
    listed = re.findall(r"`([\w./-]+)/`", (ROOT / "docs/architecture.md").read_text())
    folders = [each for top in SOURCE_FOLDERS for each in (ROOT / top).iterdir() if each.is_dir()]
    paths = {str(each.relative_to(ROOT)) for each in folders if each.name[0] not in "._"}
    assert paths - set(listed) == set()
