"""The environment variables of a worker process, and the assignment of GPUs to workers."""

import itertools
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dyckbench.fitting.hardware import get_gpu_count
from dyckbench.results.inputs import TrackedInput

# With one thread per unit, floating-point sums do not depend on how many units run in parallel.
_DEFAULTS = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
_DEFAULTS["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"  # transparent huge pages, for fewer TLB misses in training
# These replace inherited values, because Dask's nanny sets some of them differently.
_OVERRIDES = {
    # Otherwise glibc returns every large tensor to the system, and each training step faults its pages in again.
    **dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(256 << 20)),
    "PYTHONHASHSEED": "0",
}
_UNTRACKED_VARIABLE = re.compile(
    r".*API_KEY|(.*_)?JOB_?ID|LSB_BATCH_JID|CUDA_VISIBLE_DEVICES|PYTHONPATH|DYCKBENCH_CACHE"
)
"""Variables that determine only where a model runs or which account is billed, and so are never its inputs."""


def build_worker_environment() -> dict[str, str]:
    """Return the environment variables for a worker started now."""
    return _DEFAULTS | dict(os.environ) | _OVERRIDES


def remove_untracked_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return a copy of `environment` without the variables that never count as a model's inputs."""
    return {name: value for name, value in environment.items() if not _UNTRACKED_VARIABLE.fullmatch(name)}


def observe_inputs(inputs: Sequence[TrackedInput], model_directory: Path | None) -> list[TrackedInput]:
    """Return `inputs` with the digests that a worker on this machine would compute for a model in `model_directory`."""
    environment = remove_untracked_variables(build_worker_environment())
    return [tracked.observe(model_directory, environment) for tracked in inputs]


@contextmanager
def claim_gpu() -> Iterator[str | None]:
    """Claim the GPU with the fewest of this user's active workers, whichever command or cluster started them.

    Each GPU has numbered slots, which are lock files. Slot 0 of every GPU is tried before slot 1 of any.

    Yields:
        The GPU's ID for `CUDA_VISIBLE_DEVICES`, or None if there is no GPU.
    """
    visible_devices, gpu_count = os.environ.get("CUDA_VISIBLE_DEVICES"), get_gpu_count()
    if not (gpus := visible_devices.split(",")[:gpu_count] if visible_devices else list(map(str, range(gpu_count)))):
        yield None
        return
    user_id = os.getuid() if hasattr(os, "getuid") else ""
    for slot, gpu in ((slot, gpu) for slot in itertools.count() for gpu in gpus):
        lock = FileLock(Path(tempfile.gettempdir(), f"dyckbench-gpus-{user_id}", f"{gpu.replace('/', '-')}.{slot}"))
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    try:
        yield gpu
    finally:
        lock.release()
