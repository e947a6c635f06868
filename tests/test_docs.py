"""The docs agree with the repository: its folders, its pages and its benchmarks."""

import re

import pytest

from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
PACKAGES = ("edge_runtime", "export", "training", "kithwatch")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_architectures_picture_is_the_real_folder_tree():
    picture = (ROOT / "docs" / "architecture.md").read_text().split("```tree\n")[1].split("```")[0]
    drawn = set()
    for indent, name in re.findall(r"^( *)(\w+)/", picture, flags=re.MULTILINE):
        if not indent:
            package = name
        drawn.add(f"{package}/{name}" if indent else name)
    markers = [marker for package in PACKAGES for marker in (ROOT / package).glob("*/__init__.py")]
    assert drawn == {*PACKAGES, *(marker.parent.relative_to(ROOT).as_posix() for marker in markers)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_a_pages_links_and_benchmarks_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    for name in re.findall(r"-m benchmarks\.([a-z_0-9]+)", page.read_text()):
        assert (ROOT / "benchmarks" / f"{name}.py").exists()
