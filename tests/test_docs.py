"""The manual's examples, run as they are written."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import typer
from chat_server import ChatServer

import dyckbench
from dyckbench.cli import app

SINGLE_FIT = {"main_seed_count": 1, "learning_rates": (0.01,)}


def read_code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def write_example_files(page):
    """A block that begins with a comment naming a file is that file."""
    for _, code in read_code_blocks(page):
        if match := re.match(r"# (\S+\.py)\n", code):
            Path(match[1]).write_text(code)


def test_tutorial_leads_from_model_file_to_report_and_entry(run_cli, repository_root, shrink_protocol):
    page = repository_root / "docs/tutorial.md"
    write_example_files(page)
    script = "".join(code for language, code in read_code_blocks(page)[:-1] if language == "sh")
    script = re.sub(r"examples=\d+", "examples=64 --set learning_rate=0.01", script)  # the page's search takes minutes
    with shrink_protocol(**SINGLE_FIT):
        for line in script.splitlines():
            arguments = shlex.split(line)[1:]
            result = run_cli(*arguments, *["--jobs", 1] * (arguments[0] in ("run", "tune")))
            assert result.status == 0, line + result.stderr
        (path,) = Path().glob("leaderboards/entries/*.json")
        entry = dyckbench.verify(path).entry
        assert (entry.label, entry.kind) == ("conv-lstm (standard)", "learned")

    file_names = re.findall(r"`(\S+\.(?:html|tex|pdf))`", page.read_text())
    assert len(file_names) > 4
    assert [name for name in file_names if not Path(name if "/" in name else f"report/{name}").exists()] == []
    rows = re.findall(r"^(\w+) &", Path("report/table.tex").read_text(), re.MULTILINE)
    assert rows == ["model", "ConvLSTM", "LSTM", "Transformer"]


def test_tutorial_package_installs_and_passes_its_test(repository_root, tmp_path):
    # An environment that sees this one's packages, so that what the tutorial installs does not stay behind.
    venv.create("environment", symlinks=True)
    site = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    (next(tmp_path.glob("environment/lib/*/site-packages")) / "outer.pth").write_text(site)
    python = f"{tmp_path}/environment/bin/python"
    tools = (f'{tool}() {{ {python} -P -m {tool} "$@"; }}' for tool in ("pip", "pytest", "dyckbench"))
    script = "\n".join(["set -e", *tools, read_code_blocks(repository_root / "docs/tutorial.md")[-1][1]])
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    result = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=os.environ | offline)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "1 passed" in result.stdout
    assert "from dyckbench-my-net" in result.stdout


def test_readme_model_passes_check_and_fits_protocol(run_cli, repository_root):
    """The tutorial's test runs the protocol and the report."""
    write_example_files(repository_root / "README.md")
    (commands,) = (
        code for _, code in read_code_blocks(repository_root / "README.md") if code.startswith("dyckbench check")
    )
    check, run, _ = (line.split()[1:] for line in commands.splitlines())
    assert [run_cli(*check).status, run_cli(*run, "--dry-run").status] == [0, 0]


def test_example_model_files_run(run_cli, repository_root):
    write_example_files(repository_root / "docs/models.md")
    scores = run_cli(
        "run", "--model", "my_gru.py", "--split", "in-domain", "--split", "stream", "--quick", "--json"
    ).get_scores()
    assert {task for task, *_ in scores} == {"tag-last", "tag-all", "completion", "equivalence", "anbn"}
    assert scores["tag-last", "in-domain", "test", 0, "accuracy"] > 0.7
    example_scores, built_in_scores = (
        run_cli("run", "--model", model, "--task", "tag-last", "--split", "depth", "--json").get_scores()
        for model in ("last_opener.py", "last-opener")
    )
    assert example_scores == built_in_scores


def test_python_examples_run(repository_root):
    write_example_files(repository_root / "docs/models.md")
    code = "\n".join(
        code for language, code in read_code_blocks(repository_root / "docs/python.md") if language == "python"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_probing_example_reads_stack_from_states(repository_root, capsys):
    (code,) = (code for language, code in read_code_blocks(repository_root / "docs/probing.md") if language == "python")
    assert len([line for line in code.splitlines() if line]) <= 10
    exec(code.replace('"lstm"', '"oracle"').replace("[:1000]", "[:100]").replace("< 700", "< 70"), {})
    assert capsys.readouterr().out.splitlines()[-1] == "[1. 1. 1. 1.]"


def test_training_loop_guide_scores_a_module_and_a_trainer(repository_root, capsys):
    blocks = [code for _, code in read_code_blocks(repository_root / "docs/training-loop.md")]
    namespace = {}
    exec("".join(blocks[:2]).replace("max_steps=20", "max_steps=10"), namespace)
    assert re.search(r"^200 \{.*'rung_4': ", capsys.readouterr().out, re.MULTILINE)
    assert any("horizon" in record for record in namespace["trainer"].state.log_history)


def test_submission_guide_writes_an_entry(run_cli, repository_root, official_runs):
    _, submit_line = read_code_blocks(repository_root / "docs/submitting.md")[0][1].splitlines()
    result = run_cli("submit", official_runs[0], *shlex.split(submit_line)[3:])
    assert dyckbench.verify(result.stdout.splitlines()[-1]).entry.author == "Your Name"


def test_chat_example_resumes_with_renewed_key(run_cli, repository_root, monkeypatch):
    write_example_files(repository_root / "docs/language-models.md")
    with ChatServer() as server:
        monkeypatch.setenv("CHAT_URL", server.url)
        for key, row_count in ("first", 8), ("renewed", 10):
            monkeypatch.setenv("CHAT_KEY", key)
            selection = "--task", "completion", "--split", "in-domain", "--limit", row_count, "--json"
            result = run_cli("run", "--model", "chat.py", "--set", "model=stub", *selection)
    assert len(server.requests) == 10
    assert set(result.get_scores().values()) == {1}


def test_fresh_problems_guide_scores_replies_and_defines_reward(run_cli, repository_root):
    namespace, outputs = {}, []
    for language, code in read_code_blocks(repository_root / "docs/fresh-problems.md"):
        if language == "python":
            exec(code.replace("rows=100", "rows=2"), namespace)
        elif "--data-seed" not in code:  # tests/runner/test_private_ladder.py runs that sequence of commands
            outputs.append(run_cli(*shlex.split(code.replace("--rows 200", "--rows 2"))[1:], "--json"))
    assert set(outputs[-1].get_scores().values()) == {1}
    batch = namespace["dataset"][:2]
    answer = dyckbench.label_prefixes(batch["prefix"])["completion"][0].as_py()
    completions = [[{"role": "assistant", "content": text}] for text in (f"The answer is {answer}", "$")]
    arguments = {"prompts": batch["prompt"], "completions": completions, "prefix": batch["prefix"]}
    assert namespace["dyck_reward"](**arguments, completion_ids=[[0], [0]], trainer_state=None) == [1.0, 0.0]


def test_every_command_option_and_public_name_is_in_the_manual(repository_root):
    manual, group = (repository_root / "docs/commands.md").read_text(), typer.main.get_command(app)
    commands = group.commands | {f"data {name}": command for name, command in group.commands["data"].commands.items()}
    for name, command in commands.items():
        section = manual.split(f"## `{name}")[1].split("\n## ")[0] if name != "data" else ""
        options = {option for parameter in command.params for option in parameter.opts if option.startswith("--")}
        assert {option for option in options - {"--json"} if f"`{option}" not in section} == set(), name
    python = (repository_root / "docs/python.md").read_text()
    assert [name for name in dyckbench.__all__ if not re.search(rf"`{name}\b", python)] == []


def test_every_link_leads_to_a_page_and_heading(repository_root):
    for page in [
        *repository_root.glob("*.md"),
        *repository_root.glob("docs/*.md"),
        repository_root / "leaderboards/README.md",
    ]:
        for name, heading in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            if heading:
                titles = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
                assert heading in {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}, page.name


def test_citation_and_changelog_name_current_version(repository_root):
    version = metadata.version("dyckbench")
    assert f"\nversion: {version}\n" in (repository_root / "CITATION.cff").read_text()
    assert f"\n## {version}" in (repository_root / "CHANGELOG.md").read_text()
