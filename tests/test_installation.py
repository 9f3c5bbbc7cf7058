import os
import subprocess
import sys
import zipfile

import pytest


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installation_outside_checkout_runs_main_job(run_cli_process, repository_root, tmp_path, source):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline_flags = ["--no-deps", "--no-index", "--no-build-isolation"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", *offline_flags, repository_root], check=True)
        (package,) = tmp_path.glob("*.whl")
        assert all(name.startswith("dyckbench") for name in zipfile.ZipFile(package).namelist())
    elif (repository_root / ".git").exists():
        package = f"git+{repository_root.as_uri()}"
    else:
        pytest.skip("this copy is not a git checkout")
    subprocess.run([*pip, "install", *offline_flags, "--target", "site", package], check=True)

    site = str(tmp_path / "site")
    print_locations = [
        sys.executable,
        "-c",
        "import dyckbench, dyckbench_yu2019 as p; print(dyckbench.__file__, p.__file__)",
    ]
    assert subprocess.check_output(print_locations, text=True, env=os.environ | {"PYTHONPATH": site}).count(site) == 2

    def run_installed(*arguments):
        result = run_cli_process(*arguments, PYTHONPATH=site)
        assert result.status == 0, result.stderr
        return result.stdout

    # Each installation that trains a network compiles its own kernels, so only one does.
    model = ("generator-attention", "--set", "examples=64") if source == "wheel" else ("window",)
    assert "The nearest baselines are" in run_installed("run", "--model", *model, "--quick", "--split", "length")
    if source == "wheel":
        table = run_installed("report", "lstm", "gru-0.1.0", "--format", "markdown")
        assert "\n| lstm (standard) | " in table
        assert "\n| gru " in table
        run_installed("new", "mine")
        run_installed("leaderboard", "--entries", repository_root / "tests/released/0.1.0/entries", "--out", "board")
