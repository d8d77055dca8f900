"""Runs `cnp bench` and its peers in one sitting, and prints Markdown tables.

cpu    the CPU back end against PyTorch on the same cores
gpu    the GPU back end against PyTorch on CUDA (if there is a card) and Burn (with --burn)
curve  time against n + m beside an exact GP: slopes, break-even and a plot
"""

import argparse
from pathlib import Path

import torch
from cost_curve import cost_curve
from runs import Ours, Result, Runs, print_table

# The lead that cnp aims for over the model as the paper writes it: on the CPU over the faster of eager and
# compiled, on a data-centre GPU over each.
TARGETS = {
    "train-small": ("1.5x", "10x eager, 1.5x compiled"),
    "train-image": ("2x", "4x eager, 1.2x compiled"),
    "train-large": ("3x", "2x eager"),
    "predict-curve": ("2x", "2x eager"),
    "predict-bulk": ("4x", "3x eager"),
}


def print_times(ours: list[Ours], peers: list[Result]) -> None:
    runners = list(dict.fromkeys(peer.runner for peer in peers))
    cells = {(peer.runner, peer.shape): peer.cell() for peer in peers}
    print_table(
        ["workload", "cnp", "cnp GFLOP/s", *runners],
        [
            [row.workload, row.cell(), f"{row.operations / row.median / 1e9:.1f}"]
            + [cells.get((runner, row.shape), "not finished") for runner in runners]
            for row in ours
        ],
    )
    for device, setup in dict.fromkeys((result.device, result.setup) for result in [*ours, *peers]):
        print(f"- {setup}; on {device}")
    print()


def lead(row: Ours, peers: list[Result], runners: list[str]) -> str:
    """How many times faster cnp is than the fastest of these runners, if all of them finished."""
    times = [peer.median for peer in peers if peer.shape == row.shape and peer.runner in runners]
    return f"{min(times) / row.median:.2f}x" if len(times) == len(runners) else "not finished"


def print_leads(ours: list[Ours], peers: list[Result], rivals: dict[str, list[str]], on_gpu: bool) -> None:
    print_table(
        ["workload", *(f"lead over {name}" for name in rivals), "target"],
        [
            [
                row.workload,
                *(lead(row, peers, runners) for runners in rivals.values()),
                TARGETS.get(row.workload, ("", ""))[on_gpu],
            ]
            for row in ours
        ],
    )


def cpu(runs: Runs, workloads: list[str]) -> None:
    ours = runs.ours("cpu", *workloads)
    peers = runs.python("pytorch.py", [row.shape for row in ours], "--device", "cpu")
    print("### CPU back end\n")
    print_times(ours, peers)
    paper = ["PyTorch eager", "PyTorch compiled"]
    rivals = {
        "the faster PyTorch": paper,
        "the same with the identities": [f"{r}, identities" for r in paper],
    }
    print_leads(ours, peers, rivals, on_gpu=False)


def gpu(runs: Runs, workloads: list[str], burn: Path | None) -> None:
    ours = runs.ours("gpu", *workloads)
    shapes = [row.shape for row in ours]
    peers = runs.python("pytorch.py", shapes, "--device", "cuda") if torch.cuda.is_available() else []
    if burn:
        peers += [result for shape in shapes for result in runs.peer([str(burn), str(runs.seconds)], [shape])]
    print("### GPU back end\n")
    print_times(ours, peers)
    if peers:
        print_leads(ours, peers, {peer.runner: [peer.runner] for peer in peers}, on_gpu=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=["cpu", "gpu", "curve"])
    parser.add_argument("--cnp", type=Path, required=True, help="the cnp binary")
    parser.add_argument("--burn", type=Path, help="the burn-peer binary")
    parser.add_argument("--workload", action="append", default=[], help="as for cnp bench; default: all five")
    parser.add_argument("--seconds", type=float, default=1.0, help="time to spend on each measurement")
    parser.add_argument("--cap", type=float, default=600, help="seconds until a peer's process is stopped")
    parser.add_argument("--plot", type=Path, default=Path("docs/images/cost-curve.svg"))
    options = parser.parse_args()
    runs = Runs(options.cnp.resolve(), options.seconds, options.cap)
    workloads = [f"--workload={name}" for name in options.workload]
    if "cpu" in options.parts:
        cpu(runs, workloads)
    if "gpu" in options.parts:
        gpu(runs, workloads, options.burn)
    if "curve" in options.parts:
        cost_curve(runs, options.plot)


if __name__ == "__main__":
    main()
