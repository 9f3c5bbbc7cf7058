"""`dyckbench data publish`, against the fake Hub."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PUBLISH_COMMAND = "data", "publish", "group/dyck"
ROUND_TRIP_SCRIPT = """
import shutil, sys, datasets, dyckbench
from dyckbench.suite.tags import SUITE_1

CONFIGS = SUITE_1.splits | SUITE_1.samples

datasets.config.USE_PARQUET_EXPORT = False
# The large splits have the same layout, so only one is loaded. The local directory has the same bytes as the Hub.
SMALL_CONFIGS = ["stream", *SUITE_1.samples]
SOURCES = ("group/dyck", {"revision": "suite-1"}, ["depth", *SMALL_CONFIGS]), ("local", {}, SMALL_CONFIGS)
for source, arguments, configs in SOURCES:
    assert datasets.get_dataset_config_names(source, **arguments) == [*CONFIGS, "prompts"]
    for config in configs:
        loaded = datasets.load_dataset(source, config, cache_dir="arrow", **arguments)
        expected = dyckbench.load_dataset(config)
        assert list(loaded) == list(expected)
        assert all(loaded[part].data.table.equals(expected[part].data.table) for part in expected), config
        shutil.rmtree("arrow")
"""
TWO_TRACKS_SCRIPT = """
import datasets, dyckbench

datasets.config.USE_PARQUET_EXPORT = False
assert datasets.get_dataset_config_names("group/dyck") == ["stream", "text-depth"]
loaded = datasets.load_dataset("group/dyck", "text-depth", revision="text-1", cache_dir="arrow")["ladder"]
assert loaded.data.table.equals(dyckbench.load_dataset("depth", track="text")["ladder"].data.table)
"""


def run_script(source):
    process = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr[-3000:]


@pytest.fixture
def small_suite(monkeypatch):
    """Publish only a few parts, since upload failures do not depend on the suite's size. Tests may add parts."""
    parts = {"suite": [("stream", part) for part in ("train", "validation", "test")], "text": [("depth", "ladder")]}
    monkeypatch.setattr("dyckbench.tracks.export._select_parts", lambda suite, *_: parts[suite.name])
    return parts


def test_published_suite_round_trips_through_hub_and_local_directory(hub, run_cli_process):
    result = run_cli_process(*PUBLISH_COMMAND, "--private")
    assert result.status == 0, result.stderr
    assert (hub.writes, hub.private, hub.refs["suite-1"]) == (["commit", "tag"], True, hub.refs["main"])
    for name, content in hub.get_files().items():  # `publish` uploads the same files that `data export` writes
        Path("local", name).parent.mkdir(parents=True, exist_ok=True)
        Path("local", name).write_bytes(content)
    run_script(ROUND_TRIP_SCRIPT)
    shutil.rmtree("hf")


def test_second_track_shares_repository_without_moving_first_tag(hub, run_cli, small_suite):
    assert run_cli(*PUBLISH_COMMAND).status == 0
    tagged_commit = hub.refs["suite-1"]
    publication = run_cli(*PUBLISH_COMMAND, "--track", "text", "--json").json
    assert list(publication["files"]) == ["text-depth/ladder.parquet", "README.md"]
    assert (hub.refs["suite-1"], hub.refs["text-1"]) == (tagged_commit, hub.refs["main"])
    writes = hub.writes.copy()
    assert all("nothing changed" in run_cli(*PUBLISH_COMMAND, "--track", track).stderr for track in ("tags", "text"))
    assert hub.writes == writes
    run_script(TWO_TRACKS_SCRIPT)


def test_parts_missing_from_tag_are_added_to_main_branch(hub, run_cli, small_suite):
    assert run_cli(*PUBLISH_COMMAND).status == 0
    tagged_commit = hub.refs["suite-1"]
    small_suite["suite"] += [("length", "dev_ladder"), ("probe", "test")]
    assert run_cli(*PUBLISH_COMMAND, "--track", "text").status == 0
    assert b"length/dev_ladder" not in hub.get_files()["README.md"]  # the card lists only uploaded files

    assert "the tag is unchanged" in run_cli(*PUBLISH_COMMAND).stderr
    assert hub.refs["suite-1"] == tagged_commit
    added_paths = hub.get_files().keys() - hub.get_files("text-1").keys()
    assert added_paths == {"length/dev_ladder.parquet", "probe/test.parquet"}
    assert all(path in hub.get_files()["README.md"] for path in (b"length/dev_ladder.parquet", b"text-depth/ladder"))
    assert "nothing changed" in run_cli(*PUBLISH_COMMAND).stderr

    small_suite["suite"].append(("length", "ladder"))
    assert "has other data at suite-1" in run_cli(*PUBLISH_COMMAND).stderr


def test_card_with_unknown_track_is_not_overwritten(hub, run_cli, small_suite):
    hub.commit({"README.md": b"---\npretty_name: dyckbench\nconfigs:\n- data_files:\n    path: new/test.parquet\n---"})
    assert "lists new/test.parquet" in run_cli(*PUBLISH_COMMAND).stderr
    assert hub.writes == []


def test_dry_run_needs_no_token_and_uploads_nothing(hub, run_cli, small_suite, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    assert "stream/train.parquet" in run_cli(*PUBLISH_COMMAND, "--dry-run").stdout
    assert "hf auth login" in run_cli(*PUBLISH_COMMAND).stderr
    assert hub.refs == {}


@pytest.mark.parametrize(
    ("path", "error", "message"),
    [
        ("/repos/create", 401, "does not accept your token"),
        (
            "/lfs/objects/batch",
            403,
            "access to group/dyck; use a token with write access (server message: over {quota})",
        ),
        ("/commit/", 429, "rate limit"),
        ("/commit/", 400, "status 400 (server message: over {quota})"),
        ("/commit/", 412, "modified concurrently"),
        ("/commit/", "drop", "the request to the Hub failed"),
        ("/tag/", "drop", "repeating the command adds the tag"),
    ],
)
def test_failed_upload_is_reported_atomic_and_retryable(hub, run_cli, small_suite, path, error, message):
    hub.errors[path] = error
    result = run_cli(*PUBLISH_COMMAND)
    assert result.status == 1
    assert message in result.stderr
    assert "suite-1" not in hub.refs
    assert len(hub.get_files().keys() - {".gitattributes"}) == (4 if path == "/tag/" else 0)
    hub.errors.clear()
    assert run_cli(*PUBLISH_COMMAND).status == 0
    assert len(hub.get_files("suite-1")) == 5


@pytest.mark.parametrize(
    ("tagged", "flags", "message"),
    [(True, [], "a tag is never moved"), (False, [], "contains another dataset"), (False, ["--private"], "is public")],
)
def test_unrelated_dataset_is_not_overwritten(hub, run_cli, small_suite, tagged, flags, message):
    sha = hub.commit({"README.md": b"other"})
    hub.refs |= {"suite-1": sha} if tagged else {}
    result = run_cli(*PUBLISH_COMMAND, *flags)
    assert (result.status, hub.writes) == (2, [])
    assert message in result.stderr


def test_licence_only_card_is_overwritten(hub, run_cli, small_suite):
    hub.commit({".gitattributes": b"", "README.md": b"---\r\nlicense: mit\r\n---\r\n"})
    assert run_cli(*PUBLISH_COMMAND).status == 0
    assert b"pretty_name: dyckbench" in hub.get_files("suite-1")["README.md"]


def test_new_repository_keeps_private_default_visibility(hub, run_cli, small_suite):
    hub.private = True
    assert (run_cli(*PUBLISH_COMMAND).status, hub.private) == (0, True)
