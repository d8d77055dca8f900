"""Turns what Mesa's AMD driver prints about each kernel into a table. `scripts/machine-code` runs it.

It exits 1 if a kernel spills, or if a large product's inner loop is under 60% multiply-adds.
"""

import re
import sys
from pathlib import Path

MULTIPLY_ADD = re.compile(r"v_(fma|fmac|mac|mad)_f32")
LEAST_SHARE = 0.6
# The tiles in which a thread has 32 sums or more. The smaller ones are there to fill a chip with few rows.
LARGE = re.compile(r"(linear( back)? [48]x2|weight_gradient [12]x2) ")


def inner_loop(code: str) -> list[str]:
    """The instructions of the loop with the most multiply-adds of its own, and of the loops within it.

    A loop within another runs several times for each turn of that, so its multiply-adds count double.
    """
    instructions: list[str] = []
    labels: dict[str, int] = {}
    loops: dict[int, int] = {}
    for line in code.splitlines():
        if label := re.match(r"(BB\d+):", line):
            labels[label[1]] = len(instructions)
        elif found := re.match(r"\s+([a-z]+_\w+)\s*(BB\d+)?.*; [0-9a-f]{8}", line):
            instructions.append(found[1])
            if found[2] in labels:
                loops[labels[found[2]]] = len(instructions)

    def products(first: int) -> int:
        within = [range(start, end) for start, end in loops.items() if first < start < loops[first]]
        places = (place for place in range(first, loops[first]) if not any(place in loop for loop in within))
        return sum(bool(MULTIPLY_ADD.match(instructions[place])) for place in places)

    def weight(first: int) -> int:
        return products(first) << sum(start < first < end for start, end in loops.items())

    first = max(loops, key=weight, default=None)
    return [] if first is None else instructions[first : loops[first]]


def main(chip: str, log: Path) -> int:
    faults = []
    titles = ["vector registers", "workgroup bytes", "private bytes", "spills", "waves a SIMD"]
    print("|", " | ".join([chip, *titles]), "| multiply-adds |")
    print("|---|---|---|---|---|---|---|")
    kernels = [part.split("\n", 1) for part in log.read_text().split("\n@@")[1:-1]]
    for name, text in kernels:
        facts = {key: int(value) for key, value in re.findall(r"^([A-Za-z ]+): (\d+)$", text, re.MULTILINE)}
        loop = inner_loop(text)
        products = sum(bool(MULTIPLY_ADD.match(instruction)) for instruction in loop)
        share, spills = products / max(len(loop), 1), facts["Spilled VGPRs"] + facts["Spilled SGPRs"]
        cells = [
            name,
            facts["VGPRs"],
            facts["LDS size"],
            facts["Scratch size"],
            spills,
            facts["Subgroups per SIMD"],
        ]
        print("|", " | ".join(map(str, cells)), "|", f"{share:.0%} of {len(loop)}" if products else "", "|")
        if spills:
            faults.append(f"{name} spills")
        if LARGE.match(name) and share < LEAST_SHARE:
            faults.append(f"{name} is {share:.0%} multiply-adds")
    print(*(faults if kernels else [f"{log} has no kernel"]), sep="\n", file=sys.stderr)
    return int(bool(faults) or not kernels)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
