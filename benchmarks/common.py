"""Timing, whole-process runs, and results that survive an interruption."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

RESULTS = Path(os.environ.get("JAXPROP_RESULTS_DIR", Path(__file__).parent / "results"))


def timed(function):
    """The seconds that one call takes, and what it returns."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def best_of(function, repeats=3):
    return min(timed(function)[0] for _ in range(repeats))


def process(*arguments, cache=None):
    """Run Python anew, with an empty compilation cache unless one is given: seconds, peak GB, and its output."""
    with tempfile.TemporaryDirectory() as empty:
        variables = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache or empty)}
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True, env=variables
        )
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"{arguments} failed")
        return time.perf_counter() - start, usage.ru_maxrss / 1e6, printed


def in_process(script, function, *arguments):
    """Call a script's function in a new process: its result, and the peak GB."""
    folder, name = str(Path(script).parent), Path(script).stem
    code = (
        f"import sys, json; sys.path.insert(0, {folder!r}); import {name}; "
        f"print(json.dumps({name}.{function}(*{arguments!r})))"
    )
    _, memory, printed = process("-c", code)
    return json.loads(printed.splitlines()[-1]), memory


def resumed(name, function):
    """A result from the results folder, computed and stored if it is not there. Delete it to measure again."""
    path = RESULTS / f"{name}.json"
    if not path.exists():
        text = json.dumps(function(), default=float)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(text)
        path.with_suffix(".part").replace(path)
    return json.loads(path.read_text())


def show(title, rows):
    """Print a Markdown table."""
    table = pd.DataFrame(rows).map(
        lambda cell: ("" if cell != cell else f"{cell:.4g}") if isinstance(cell, float) else str(cell)
    )
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    print(f"\n{title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)


def run_parts(**parts):
    """Run the parts that the command line names, or all of them."""
    for name in sys.argv[1:] or parts:
        parts[name]()
