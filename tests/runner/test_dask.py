"""A real Dask cluster on loopback. The scheduler cannot import dyckbench, and each worker has its own directory."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from small_run import RUN_COMMAND

BLOCKING_MODEL = """
    def fit(self, train, validation, context):
        from sibling import SYNC_DIRECTORY

        self.noise = np.random.rand()
        context.notes["file"] = __file__
        while pathlib.Path(SYNC_DIRECTORY, "block").exists():
            pathlib.Path(SYNC_DIRECTORY, f"blocked-{os.getppid()}").touch()
            time.sleep(0.05)
        if context.seed == 3:
            __import__("ctypes").string_at(0)

    def predict_next(self, batch):
        from dyckbench_baselines.oracle import Oracle

        return [answer if len(answer) < 200 * self.noise else "" for answer in Oracle().predict_next(batch)]
"""


class Cluster:
    def __init__(self, directory):
        self.directory, self.processes = directory, []

    def start_scheduler(self, wait_until):
        path = self.directory / "scheduler.json"
        arguments = "scheduler", "--port", "0", "--scheduler-file", path
        self.scheduler = self.start_process("scheduler", arguments, "import sys; sys.modules['dyckbench'] = None; ")
        wait_until(lambda: path.exists() and path.read_text().endswith("}"))
        self.address = json.loads(path.read_text())["address"]

    def start_worker(self, name):
        return self.start_process(name, ("worker", self.address, "--nthreads", "1", "--no-nanny"))

    def start_process(self, name, arguments, setup_code=""):
        (directory := self.directory / name).mkdir()
        command = [sys.executable, "-c", f"{setup_code}from dask.__main__ import main; main()", *arguments]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"DYCKBENCH_CACHE": str(directory / "cache")}
        self.processes.append(process := subprocess.Popen(command, cwd=directory, env=environment))
        return process


@pytest.fixture
def cluster(tmp_path, wait_until):
    """A running scheduler without workers."""
    cluster = Cluster(tmp_path)
    try:
        cluster.start_scheduler(wait_until)
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


def test_cluster_matches_local_scores_despite_killed_worker(
    run_cli, cluster, write_model, write_file, tmp_path, wait_until
):
    killed_worker, surviving_worker = cluster.start_worker("first"), cluster.start_worker("second")
    write_file("project/sibling.py", f"SYNC_DIRECTORY = {str(tmp_path)!r}")
    flags = "--model", write_model(BLOCKING_MODEL, kind="learned", path="project/mine.py"), "--seeds", "6", "--json"
    local = run_cli("run", *flags, "--out", "local").json

    block_file = write_file("block", "")
    process = subprocess.Popen([*RUN_COMMAND, *flags, "--scheduler", cluster.address], stdout=subprocess.PIPE)
    try:
        wait_until(lambda: len(list(tmp_path.glob("blocked-*"))) == 2)
        shutil.rmtree("project")  # from here on, a worker has only the snapshots
        killed_worker.kill()
        block_file.unlink()
        remote = json.loads(process.communicate(timeout=200)[0])
    finally:
        process.kill()

    assert remote["scores"] == local["scores"]
    assert len({score["value"] for score in remote["scores"]}) > 3
    assert any("project" not in fit["notes"]["file"] for fit in remote["fits"])
    assert [(failure["seed"], "SIGSEGV" in failure["message"]) for failure in remote["failures"]] == [(3, True)]
    assert len(list(Path("runs").rglob("anbn.test.parquet"))) == 5
    assert psutil.Process(surviving_worker.pid).children() == []


def test_command_reports_missing_workers_and_lost_scheduler(cluster, write_model, wait_until):
    model = write_model("""
        seeds = []

        def predict_next(self, batch):
            self.seeds.append(self.context.seed)
            assert len(set(self.seeds)) == 1
            time.sleep(600 * (self.context.seed == 2))
            return list(batch.strings)
    """)
    command = *RUN_COMMAND, "--model", model, "--seeds", "3", "--scheduler", cluster.address
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "has no workers; waiting for one" in process.stderr.readline()
            cluster.start_worker("late")
            wait_until(lambda: len(list(Path("runs").rglob("anbn.test.json"))) == 2)
            cluster.scheduler.kill()
            stderr = process.communicate(timeout=100)[1]
        finally:
            process.kill()
    assert process.returncode == 1
    assert "Traceback" not in stderr
    assert stderr.splitlines()[-1].startswith(f"error: the Dask scheduler at {cluster.address} was lost")


def test_cluster_of_the_guide_generates_text_rows_for_custom_pair_count(run_cli, repository_root, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as unused_socket:
        port = unused_socket.getsockname()[1]
    script = (repository_root / "docs/clusters.md").read_text().split("```")[1].removeprefix("sh\n")
    *dask_lines, run_line = script.replace("8786", str(port)).replace("--nworkers 4", "--no-nanny").splitlines()
    environment = os.environ | {"DYCKBENCH_CACHE": str(tmp_path / "cache")}
    processes = [subprocess.Popen([sys.executable, "-m", *line.split()[:-1]], env=environment) for line in dask_lines]
    flags = "--track text --pairs 8 --model window --split length --quick --json"
    try:
        remote_scores = run_cli(*run_line.replace("--model lstm --seeds 5", flags).split()[1:]).get_scores()
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert remote_scores == run_cli("run", *flags.split(), "--out", "local").get_scores()
    assert remote_scores["closing", "length", "ladder", 0, "reach"] == 32


def test_scan_covers_files_of_remote_worker(run_cli, cluster, write_model, write_file):
    cluster.start_worker("only")
    data_file = write_file(cluster.directory / "only/data.txt", "a")
    body = 'def predict_next(self, batch): return [os.popen("cat data.*").read() * len(row) for row in batch.strings]'
    arguments = "run", "--model", write_model(body, path="project/mine.py"), "--limit", 2, "--json"
    arguments += "--scheduler", cluster.address
    first = run_cli(*arguments).json
    assert not first["failures"]
    assert run_cli(*arguments, "--dry-run").json["runs"] == first["runs"]
    data_file.write_text("b")
    assert "data.txt has changed" in run_cli(*arguments, "--dry-run").stderr


def test_unreachable_scheduler_is_usage_error(run_cli, monkeypatch):
    monkeypatch.setattr("dyckbench.runner.executors.dask._CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        result = run_cli("run", "--model", "window", "--scheduler", f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}")
    assert result.status == 2
    assert "no Dask scheduler at tcp://127.0.0.1" in result.stderr
