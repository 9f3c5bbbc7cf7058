"""The site that the Pages workflow builds from the manual, the docstrings and the leaderboard."""

import re
import shlex
import subprocess
import sys
from functools import cache
from types import FunctionType
from urllib.parse import unquote, urlsplit

import yaml

import dyckbench


def test_site_has_api_reference_and_no_broken_link(repository_root, tmp_path, monkeypatch):
    workflow = yaml.safe_load((repository_root / ".github/workflows/pages.yml").read_text())
    *_, build_step, upload_step = workflow["jobs"]["build"]["steps"]
    program, *arguments, output_directory = shlex.split(build_step["run"])
    assert (program, output_directory) == ("sphinx-build", upload_step["with"]["path"])
    (url_variable,) = build_step["env"]
    monkeypatch.setenv(url_variable, "https://example.org/dyckbench")
    subprocess.run([sys.executable, "-m", "sphinx", "--quiet", *arguments, tmp_path], cwd=repository_root, check=True)

    @cache
    def find_ids(page):
        return set(re.findall(r' id="([^"]+)"', page.read_text()))

    broken_links, link_count = [], 0
    for page in tmp_path.rglob("*.html"):
        for url in map(urlsplit, set(re.findall(r'<\w[^<>]* (?:href|src)="([^"]+)"', page.read_text()))):
            if not url.scheme:
                target = (page.parent / unquote(url.path)).resolve() if url.path else page
                if not target.is_file() or (url.fragment and unquote(url.fragment) not in find_ids(target)):
                    broken_links.append((page.name, url.geturl()))
                link_count += 1
    assert broken_links == []
    assert link_count > 1_000
    assert (
        '<a href="https://example.org/dyckbench">Repository</a>' in (tmp_path / "leaderboards/index.html").read_text()
    )
    documented_names = find_ids(tmp_path / "docs/api.html")
    names = [name for name in dyckbench.__all__ if isinstance(getattr(dyckbench, name), type | FunctionType)]
    assert [name for name in names if f"dyckbench.{name}" not in documented_names] == []
