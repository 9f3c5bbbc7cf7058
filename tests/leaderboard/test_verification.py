import json
import re
import shutil
from pathlib import Path

import pytest

import dyckbench
from dyckbench.suite.cache import get_cache_root

SINGLE_TASK_ARGUMENTS = {"tasks": "tag-last", "splits": "depth", "jobs": 1, "progress": False}


@pytest.fixture
def forgetful_model(repository_root):
    return repository_root / "tests/models/forgetful.py"


def load_board_entry(entries_directory, name):
    board = dyckbench.read_board(entries_directory)
    (board_entry,) = (board_entry for board_entry in board.entries if board_entry.name == name)
    return board_entry


def get_seed_values(board_entry, metric):
    return board_entry.summaries["completion", "depth", metric].values


def set_completion_accuracy(entry, correct):
    """Set the first completion result on `test`, in an entry's JSON, to `correct` of 10,000 rows."""
    result = next(result for result in entry["results"] if (result["task"], result["part"]) == ("completion", "test"))
    result["counts"]["overall"]["accuracy"], result["metrics"]["accuracy"] = [correct, 10_000], correct / 10_000


def test_status_is_reproduced_only_after_rerun_and_until_edited(run_cli, entries_directory, edit_json):
    def get_status():
        return {row["entry"]: row["status"] for row in run_cli("leaderboard", "--json").json["scores"]}["window"]

    path = entries_directory / "window.json"
    edit_json(path, lambda entry: entry.update(status="reproduced", reproduced=True))
    assert run_cli("verify", path).status == 0
    assert get_status() == "reported"
    assert run_cli("verify", path, "--rerun", "--json").json["status"] == "reproduced"
    assert run_cli("leaderboard", "--check").status == 0
    assert get_status() == "reproduced"
    edit_json(path, lambda entry: entry.update(author="Someone else"))
    assert get_status() == "reported"


def test_rerun_detects_forged_counts(run_cli, entries_directory, edit_json):
    edit_json(entries_directory / "window.json", lambda entry: set_completion_accuracy(entry, 500))
    result = run_cli("verify", entries_directory / "window.json", "--rerun", "--json")
    assert (result.status, result.json["status"]) == (1, "reported")
    mismatches = [(row["task"], row["metric"]) for row in result.json["comparisons"] if not row["agrees"]]
    assert mismatches == [("completion", "accuracy")]
    assert list((get_cache_root() / "reruns" / result.json["digest"]).glob("window-*/run.json"))
    assert not Path("leaderboards/reproduced.json").exists()


def test_partial_rerun_resumes_and_records_code_and_versions(run_cli, entries_directory, forgetful_model):
    argv = "verify", entries_directory / "forgetful.json", "--rerun", "--model", forgetful_model
    entry = dyckbench.verify(entries_directory / "forgetful.json").entry
    assert "[2/2]" in run_cli(*argv, "--seeds", 2).stderr
    assert not Path("leaderboards/reproduced.json").exists()

    assert sorted(re.findall(r"seed (\d)", run_cli(*argv).stderr)) == ["2", "3", "4"]
    record = json.loads(Path("leaderboards/reproduced.json").read_text())["by_digest"][entry.digest]
    assert (record["code"], record["versions"]) == (entry.code.sha256, entry.versions)
    assert not (get_cache_root() / "reruns" / entry.digest).exists()


def test_maintainer_run_repeats_one_seed_exactly(run_cli, entries_directory, forgetful_model):
    argv = "verify", entries_directory / "forgetful.json", "--rerun", "--model", forgetful_model, "--maintainer-run"
    assert "omit it to rerun every seed" in run_cli(*argv, "--other-hardware").stderr
    assert load_board_entry(entries_directory, "forgetful").status == "reported"
    assert run_cli(*argv, "--json").json["status"] == "seed-repeated"
    board_entry = load_board_entry(entries_directory, "forgetful")
    assert (board_entry.status, board_entry.entry.seeds, board_entry.rerun_path) == ("seed-repeated", 5, None)
    assert run_cli("leaderboard", "--check").status == 0


def test_rerun_requires_model_flag_for_unpackaged_model(run_cli, entries_directory):
    assert "pass it with --model" in run_cli("verify", entries_directory / "forgetful.json", "--rerun").stderr


def test_rerun_does_not_import_file_named_by_entry(run_cli, entries_directory, write_file, edit_json):
    write_file("payload.py", "open('executed', 'w')")
    edit_json(entries_directory / "window.json", lambda entry: entry.update(model="payload.py"))
    assert "no installed model 'payload.py'" in run_cli("verify", entries_directory / "window.json", "--rerun").stderr
    assert not Path("executed").exists()


def test_rerun_requires_user_to_repeat_free_text_option(run_cli, entries_directory, forgetful_model, edit_json):
    path = entries_directory / "forgetful.json"
    edit_json(path, lambda entry: entry["options"].update(label="someone/checkpoint"))
    argv = "verify", path, "--rerun", "--model", forgetful_model
    assert "repeat it with --set label=" in run_cli(*argv).stderr
    result = run_cli(*argv, "--set", "label=someone/checkpoint", "--seeds", 1, "--json")
    assert (result.json["agrees"], result.json["status"]) == (True, "reported")


def test_duplicated_best_seed_is_rejected_or_replaced_by_rerun(entries_directory, edit_json, forgetful_model):
    path, rerun_arguments = entries_directory / "forgetful.json", {"rerun": True, "model": forgetful_model, "jobs": 1}
    true_values = get_seed_values(load_board_entry(entries_directory, "forgetful"), "ladder")
    best_seed = true_values.index(max(true_values))

    def duplicate_best_seed(entry):
        results = entry["results"]
        best = {(result["task"], result["part"]): result for result in results if result["seed"] == best_seed}
        entry["results"] = [best[result["task"], result["part"]] | {"seed": result["seed"]} for result in results]

    def claim_other_hardware(example_count):
        def mutate(entry):
            entry.update(fits=[fit | {"examples": example_count} for fit in entry["fits"]], hardware=["Other CPU"])

        edit_json(path, mutate)

    edit_json(path, duplicate_best_seed)
    forged_values = get_seed_values(load_board_entry(entries_directory, "forgetful"), "ladder")
    assert forged_values == [max(true_values)] * 5 != true_values
    rejection = dyckbench.verify(path, **rerun_arguments)
    assert (rejection.status, rejection.agrees, rejection.method) == ("reported", False, "seed by seed")

    # Each edit changes the digest and so the rerun's directory. Copying the finished rerun avoids repeating it.
    cache = get_cache_root() / "reruns"
    for example_count, expected_mismatches in (1, [("fit", "examples")]), (6, []):
        claim_other_hardware(example_count)
        shutil.copytree(cache / rejection.entry.digest, cache / dyckbench.verify(path).entry.digest, dirs_exist_ok=True)
        verification = dyckbench.verify(path, **rerun_arguments)
        assert verification.method == "over seeds"
        assert [(row.task, row.metric) for row in verification.comparisons if not row.agrees] == expected_mismatches
    board_entry = load_board_entry(entries_directory, "forgetful")
    assert (board_entry.status, board_entry.entry.hardware) == ("reproduced", rejection.entry.hardware)
    assert get_seed_values(board_entry, "ladder") == true_values


def test_board_shows_rerun_instead_of_claim_within_tolerance(entries_directory, edit_json):
    def inflate_entry(entry):
        set_completion_accuracy(entry, 150)
        entry.update(hardware=["Other CPU"], changed_options={}, command="dyckbench run --model oracle")

    original = load_board_entry(entries_directory, "window")
    edit_json(entries_directory / "window.json", inflate_entry)
    assert dyckbench.verify(entries_directory / "window.json", rerun=True, jobs=1).method == "over rows"
    reproduced = load_board_entry(entries_directory, "window")
    assert (reproduced.status, reproduced.entry.command) == ("reproduced", original.entry.command)
    assert get_seed_values(reproduced, "accuracy") == get_seed_values(original, "accuracy")


@pytest.mark.parametrize(("seed", "calls_service"), [(None, False), (0, True)])
def test_nondeterministic_model_is_compared_over_rows(write_model, author_arguments, seed, calls_service):
    model_path = write_model(f"""
        calls_service = {calls_service}

        def tag_last(self, batch):
            return np.random.default_rng({seed}).choice(list(")]"), len(batch)).tolist()
    """)
    run = dyckbench.run(model_path, **SINGLE_TASK_ARGUMENTS).runs[0]
    path = dyckbench.submit(run, out="entry.json", **author_arguments)
    assert dyckbench.verify(path, rerun=True, model=model_path, jobs=1).method == "over rows"


def test_rerun_file_is_kept_while_entry_exists_under_any_name(tmp_path, edit_json):
    entries_directory = tmp_path / "board/entries"
    run = dyckbench.run("window", **SINGLE_TASK_ARGUMENTS).runs[0]
    path = dyckbench.submit(run, out=entries_directory / "window.json", author="A")

    def replace_and_count_reruns(author):
        edit_json(path, lambda entry: entry.update(author=author))
        dyckbench.verify(path, rerun=True, jobs=1)
        return len(list(Path("board/reruns").iterdir()))

    assert replace_and_count_reruns("B") == 1
    shutil.copy(path, entries_directory / "window-earlier.json")
    assert replace_and_count_reruns("C") == 2
    assert load_board_entry(entries_directory, "window-earlier").status == "reproduced"
    (entries_directory / "malformed.json").write_text("{")
    Path("board/archive").mkdir()
    (entries_directory / "window-earlier.json").rename("board/archive/window-earlier.json")
    assert replace_and_count_reruns("D") == 2
    assert load_board_entry("board/archive", "window-earlier").status == "reproduced"


def test_rerun_label_uses_current_defaults_unless_file_name_has_suffix(tmp_path, edit_json):
    run = dyckbench.run("window", options={"size": 3}, **SINGLE_TASK_ARGUMENTS).runs[0]
    entries_directory = tmp_path / "board/entries"
    path = dyckbench.submit(run, out=entries_directory / "window.json", author="A")
    edit_json(path, lambda entry: entry.update(changed_options={}))  # as if 3 had been the default at submission
    shutil.copy(path, entries_directory / "window-earlier.json")
    dyckbench.verify(path, rerun=True, jobs=1)
    board = dyckbench.read_board(entries_directory)
    labels = {board_entry.name: board.get_label(board_entry) for board_entry in board.entries}
    assert labels == {"window": "window size=3", "window-earlier": "window (earlier)"}
