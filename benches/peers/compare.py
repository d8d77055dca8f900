"""Runs `cnp bench` and its peers in one sitting, and prints Markdown tables.

The machine must be idle: PyTorch's threads spin while they wait, and lose far more to other work than ours.

step   a training step's operations and memory against their formulas
cpu    the CPU back end against PyTorch on the same cores
gpu    the GPU back end against PyTorch on CUDA (if there is a card) and Burn (with --burn)
curve  time against n + m beside an exact GP: slopes, break-even and a plot
"""

import argparse
import contextlib
import io
import platform
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from cost_curve import cost_curve
from runs import HERE, Ours, Result, Runs, print_table
from step_cost import step_cost
from timing import Shape

DOCS = HERE.parents[1] / "docs"

R = TypeVar("R", bound=Result)


def print_times(ours: list[Ours], peers: list[Result]) -> None:
    runners = list(dict.fromkeys(peer.runner for peer in peers))
    cells = {(peer.runner, peer.shape): peer.cell() for peer in peers}
    rows = [
        ["cnp", *(row.cell() for row in ours)],
        ["cnp, GFLOP/s", *(f"{row.operations / row.median / 1e9:.1f}" for row in ours)],
        *([runner, *(cells.get((runner, row.shape), "not finished") for row in ours)] for runner in runners),
    ]
    print_table(["time", *(row.workload for row in ours)], rows)
    for device, setup in dict.fromkeys((result.device, result.setup) for result in [*ours, *peers]):
        print(f"- {setup}; on {device}")
    print()


def lead(row: Ours, peers: list[Result], runners: list[str]) -> str:
    """How many times faster cnp is than the fastest of these runners, if all of them finished."""
    times = [peer.median for peer in peers if peer.shape == row.shape and peer.runner in runners]
    return f"{min(times) / row.median:.2f}x" if len(times) == len(runners) else "not finished"


def print_leads(ours: list[Ours], peers: list[Result], rivals: dict[str, list[str]]) -> None:
    rows = [[name, *(lead(row, peers, runners) for row in ours)] for name, runners in rivals.items()]
    print_table(["cnp's lead over", *(row.workload for row in ours)], rows)


def fastest(results: list[R]) -> list[R]:
    """Each runner's best round on each shape."""
    best: dict[tuple[str, Shape], R] = {}
    for result in results:
        key = (result.runner, result.shape)
        best[key] = min(best.get(key, result), result, key=lambda run: run.median)
    return list(best.values())


def cpu(runs: Runs, workloads: list[str], rounds: int) -> None:
    tuned = ["--tuned-malloc"] if platform.libc_ver()[0] == "glibc" else []

    def pytorch(form: str, *flags: str) -> list[Result]:
        shapes = [row.shape for row in fastest(plain)]
        return runs.python("pytorch.py", shapes, "--device", "cpu", "--form", form, *flags)

    def report(ours: list[Ours], form: str, peers: list[Result], others: dict[str, list[str]]) -> None:
        best = [f"PyTorch {mode}, {form}" + ", tuned malloc" * len(tuned) for mode in ("eager", "compiled")]
        print_times(fastest(ours), fastest(peers))
        print_leads(fastest(ours), fastest(peers), others | {"PyTorch at its best": best})

    plain: list[Ours] = []
    local: list[Ours] = []
    plain_peers, local_peers = [], []
    for _ in range(rounds):
        plain += runs.ours("cpu", *workloads)
        local += runs.ours("cpu", *workloads, aggregate="local")
        plain_peers += pytorch("paper", "--mode", "eager") + pytorch("identities", *tuned)
        local_peers += pytorch("local", *tuned)
    report(plain, "identities", plain_peers, {"PyTorch eager": ["PyTorch eager"]})
    print("With the local mean, which is the default model for a table:\n")
    report(local, "local", local_peers, {})
    pairs = list(zip(fastest(local), fastest(plain), strict=True))
    ratios = [f"{row.median / other.median:.2f}x" for row, other in pairs]
    print_table(["cnp's time", *(row.workload for row, _ in pairs)], [["over the plain mean's", *ratios]])


def gpu(runs: Runs, workloads: list[str], burn: Path | None) -> None:
    import torch  # Not before `step_cost` has run, which measures memory.

    ours = runs.ours("gpu", *workloads)
    shapes = [row.shape for row in ours]
    has_card = torch.cuda.is_available()
    peers = runs.python("pytorch.py", shapes, "--device", "cuda") if has_card else []
    if burn:
        peers += [result for shape in shapes for result in runs.peer([str(burn), str(runs.seconds)], [shape])]
    print_times(ours, peers)
    if peers:
        print_leads(ours, peers, {peer.runner: [peer.runner] for peer in peers})


def machine_is_busy() -> bool:
    """Whether the cores are under 80% idle just now. Only Linux says."""
    stat = Path("/proc/stat")
    if not stat.exists():
        return False
    before = stat.read_text().split()[1:9]
    time.sleep(0.5)
    ticks = [int(now) - int(then) for now, then in zip(stat.read_text().split()[1:9], before, strict=True)]
    return ticks[3] + ticks[4] < 0.8 * sum(ticks)


def write_to_docs(part: str, tables: str) -> None:
    page = DOCS / "performance.md"
    marked = re.compile(f"(?<=<!-- {part} -->\n).*(?=<!-- end of {part} -->)", re.DOTALL)
    text, found = marked.subn(lambda _: f"\n{tables}", page.read_text(encoding="utf-8"))
    if not found:
        sys.exit(f"{page} has no place marked for {part}")
    page.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=["step", "cpu", "gpu", "curve"])
    parser.add_argument("--cnp", type=Path, required=True, help="the cnp binary")
    parser.add_argument("--burn", type=Path, help="the burn-peer binary")
    parser.add_argument("--workload", action="append", default=[], help="as for cnp bench; default: all five")
    parser.add_argument("--seconds", type=float, default=1.0, help="time to spend on each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="for cpu: turns that each runner gets")
    parser.add_argument("--cap", type=float, default=600, help="seconds until a peer's process is stopped")
    parser.add_argument("--write", action="store_true", help="put the tables and the plot in the docs")
    options = parser.parse_args()
    runs = Runs(options.cnp.resolve(), options.seconds, options.cap)
    workloads = [f"--workload={name}" for name in options.workload]
    plot = (DOCS / "images" if options.write else Path()) / "cost-curve.svg"
    parts: dict[str, Callable[[], None]] = {
        "step": lambda: step_cost(runs),
        "cpu": lambda: cpu(runs, workloads, options.rounds),
        "gpu": lambda: gpu(runs, workloads, options.burn),
        "curve": lambda: cost_curve(runs, plot),
    }
    for part in sorted(set(options.parts), key=list(parts).index):
        with contextlib.redirect_stdout(io.StringIO()) as tables:
            if part != "step" and machine_is_busy():
                print("**Other work was running, so these times mean little.**\n")
            parts[part]()
        print(f"### {part}\n\n{tables.getvalue()}", flush=True)
        if options.write:
            write_to_docs(part, tables.getvalue())


if __name__ == "__main__":
    main()
