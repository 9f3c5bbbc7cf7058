import json

import pytest

import dyckbench
from dyckbench.kinds import KINDS
from dyckbench.leaderboard.entry import Entry
from dyckbench.leaderboard.rules import get_data_digests
from dyckbench.results.records import ScoreRecord
from dyckbench.tracks.catalog import find_track


@pytest.fixture(scope="session")
def author_arguments():
    """The keyword arguments that `submit` needs for a model that is not from a package."""
    return {"author": "A", "url": "https://example.org/code", "commit": "0123abc"}


@pytest.fixture(scope="session")
def open_entries(repository_root):
    """The project's entries that follow no protocol, including the archived ones."""
    boards = (dyckbench.read_board(repository_root / "leaderboards" / name) for name in ("entries", "archive"))
    return [board_entry for board in boards for board_entry in board.entries if board_entry.group.is_open]


@pytest.fixture
def submit_run(run_cli, author_arguments):
    """Run `dyckbench submit` on a run directory, with `author_arguments` and any extra flags."""
    author_flags = [f"--{name}={value}" for name, value in author_arguments.items()]
    return lambda run_directory, *flags: run_cli("submit", run_directory, *author_flags, *flags)


@pytest.fixture
def entries_directory(official_runs, tmp_path):
    """A `leaderboards/entries` directory with `forgetful.json` (learned) and `window.json` (programmed)."""
    directory = tmp_path / "leaderboards/entries"
    dyckbench.submit(official_runs[0], out=directory, author="A", url="https://example.org/a(b)", commit="0123abc")
    dyckbench.submit(official_runs[1], out=directory, author="B")
    return directory


@pytest.fixture
def edit_json():
    """Apply `mutate` to a JSON file's content, and write the result to `output_path` or back to the file."""

    def edit(path, mutate, output_path=None):
        content = json.loads(path.read_text())
        mutate(content)
        (output_path or path).write_text(json.dumps(content))

    return edit


@pytest.fixture
def write_entry(tmp_path):
    """Write a synthetic entry for a track's headline task, and return its path.

    Each ladder lists one seed's correct rows, out of 200, from the first rung. A single ladder is used for all seeds.
    """

    def write(name, *ladders, kind="learned", track="tags", split="depth", **fields):
        track = find_track(track)
        task, rungs = track.get_task(track.headline[0]), track.suite.get_split(split).rungs
        overall_counts = {metric.name: (9_000, 10_000) for metric in task.metrics if metric.group == "overall"}
        test_counts = {"overall": overall_counts} | ({"memory": {"1": (9, 10)}} if track.name == "text" else {})
        results = []
        for seed, ladder in enumerate(ladders if len(ladders) > 1 else ladders * KINDS[kind].seeds):
            rung_counts = {str(rung): (correct, 200) for rung, correct in zip(rungs, ladder, strict=False)}
            for part, counts in {"test": test_counts, "ladder": {"rung": rung_counts}}.items():
                score = ScoreRecord(task=task.name, split=split, part=part, seed=seed, metrics={}, counts=counts)
                results.append(score.recompute_metrics(track))
        defaults = {"model": name, "author": "A", "code": {"package": "dyckbench", "version": "1"}, "command": "run"}
        entry = Entry(
            **defaults | fields,
            track=track.name,
            suite=track.suite.version,
            kind=kind,
            configurations_tried=1,
            data=get_data_digests(track, results),
            fits=[],
            results=results,
        )
        path = tmp_path / f"leaderboards/entries/{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(entry.to_json_text())
        return path

    return write
