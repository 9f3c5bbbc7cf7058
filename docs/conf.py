"""Sphinx configuration for the site, which has the manual, the API reference and the leaderboard.

Build it from the repository's root with `sphinx-build -W -c docs . site`. If the environment variable
`REPOSITORY_URL` is set, the leaderboard's page links to it.
"""

import json
import os
import re
import shutil
from pathlib import Path

from sphinx.application import Sphinx

import dyckbench

project = html_title = "dyckbench"
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs", "docs/*.md", "docs/*.rst"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["attrs_inline"]
myst_heading_anchors = 4
default_role = "code"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
html_theme = "furo"
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False

_BOARD_LINK = re.compile(r"\]\(((?:\.\./)?leaderboards/)README\.md(#[\w-]+)?\)")
_PAGE_LINK = re.compile(r"\]\(([\w/-]+)\.(?:md|rst)\)")


def _build_navigation(readme: str) -> str:
    """Return one hidden toctree for each subsection of the README's section "Manual", with the pages that it links."""
    toctrees = []
    for section in readme.partition("\n## Manual\n")[2].split("\n### ")[1:]:
        caption, pages = section.partition("\n")[0], "\n".join(_PAGE_LINK.findall(section))
        toctrees.append(f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n")
    return "".join(toctrees)


def _adapt_source(app: Sphinx, page_name: str, source: list[str]) -> None:
    """Link to the leaderboard's interactive page in place of its Markdown, and add the navigation to the README."""
    source[0] = _BOARD_LINK.sub(r"](\1index.html\2){.external}", source[0])
    if page_name == root_doc:
        source[0] += _build_navigation(source[0])


def _add_static_pages(app: Sphinx, error: Exception | None) -> None:
    """Make the README the home page, and copy the leaderboard with its links to the manual changed to HTML."""
    if error:
        return
    shutil.copy(app.outdir / "README.html", app.outdir / "index.html")
    board_directory = Path(app.outdir, "leaderboards")
    shutil.copytree(app.srcdir / "leaderboards", board_directory, dirs_exist_ok=True)
    if repository := os.environ.get("REPOSITORY_URL"):
        settings_path = board_directory / "page.json"
        settings_path.write_text(json.dumps(json.loads(settings_path.read_text()) | {"repository": repository}))
        dyckbench.write_tables(dyckbench.read_board(board_directory / "entries"), board_directory)
    page = board_directory / "index.html"
    page.write_text(re.sub(r'(href="\.\./[\w/]+)\.md"', r'\1.html"', page.read_text("utf-8")), "utf-8")


def setup(app: Sphinx) -> None:
    """Register the event handlers."""
    app.connect("source-read", _adapt_source)
    app.connect("build-finished", _add_static_pages)
