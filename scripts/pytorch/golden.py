"""Writes tests/golden/: small models, and what PyTorch makes of them in f64. `scripts/golden` runs it.

For each case, NAME.safetensors is a model file. NAME.expected.safetensors has the series, the predictions,
the loss and its gradient, and the losses and weights of ten steps of Adam.
"""

from pathlib import Path

import torch
from cnp import Cnp, Metadata, load, save
from safetensors.torch import save_file
from torch import Tensor

FOLDER = Path(__file__).parents[2] / "tests" / "golden"
# Context points and targets of each series.
SIZES = [(5, 3), (0, 2), (1, 4), (9, 1), (17, 21)]
STEPS, RATE = 10, 1e-3
LARGE = 300_000
# The test's 300,000 targets repeat after this many: a prime, so that it divides no tile or chunk.
PERIOD = 997

X, Y = {"name": "x"}, {"name": "y"}
TIME = {"name": "time", "centre": 1.7e9, "spread": 3600.0}
DEPTH = {"name": "depth", "centre": -4.0, "spread": 0.5}
LEVEL = {"name": "level", "centre": 20.0, "spread": 5.0}
DOSE = {"name": "dose", "centre": 1.0, "spread": 0.5, "log": True}
WIND = {"name": "wind", "labels": ["north", "east", "south"]}
DIGIT = {"name": "digit", "labels": [str(digit) for digit in range(10)]}
LOCAL = {"aggregate": "local", "slots": 16}
MIXED = {"x": [TIME, DEPTH], "y": [LEVEL, WIND, DOSE], "presence": True, "floor": 0.01}

# Metadata, and the norm at which gradients are clipped.
CASES: dict[str, tuple[Metadata, float | None]] = {
    "mean": ({"x": [X], "y": [Y], "floor": 0.1}, None),
    "mean-classes": ({"x": [X], "y": [WIND, DIGIT], "floor": 0.1}, None),
    "mean-mixed": ({**MIXED, "scaling": "centred"}, 0.1),
    "mean-no-presence": ({**MIXED, "presence": False}, None),
    "local": ({**LOCAL, "x": [TIME], "y": [LEVEL], "floor": 0.01, "scaling": "context"}, None),
    "local-classes": ({**LOCAL, "x": [X], "y": [WIND], "floor": 0.1}, None),
    "local-mixed": ({**LOCAL, **MIXED, "scaling": "centred"}, 0.1),
}


def lively(model: Cnp) -> Cnp:
    """Scales the layers until signals keep their size, so that an error deep inside shows outside, and
    rounds to what the file can hold."""
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.mul_(1 if name.startswith("slots") else 2)
        if model.slots:
            model.slots.log_sharpness.add_(0.1 * torch.randn_like(model.slots.log_sharpness))
    return model.float().double()


def points(metadata: Metadata, count: int) -> tuple[Tensor, Tensor]:
    """With several outputs, a quarter of the values are missing."""

    def in_units(column: Metadata, standard: Tensor) -> Tensor:
        if "labels" in column:
            return torch.randint(len(column["labels"]), (count,)).double()
        value: Tensor = column.get("centre", 0.0) + column.get("spread", 1.0) * standard
        return value.exp() if column.get("log") else value

    x = 4 * torch.rand(len(metadata["x"]), count, dtype=torch.float64) - 2
    curves = [
        (2 * x[0] + phase).sin() + 0.3 * torch.randn(count) for phase in 6 * torch.rand(len(metadata["y"]))
    ]
    y = torch.stack([in_units(column, curve) for column, curve in zip(metadata["y"], curves, strict=True)], 1)
    if y.shape[1] > 1:
        y[torch.rand(y.shape) < 0.25] = torch.nan
    return torch.stack([in_units(column, row) for column, row in zip(metadata["x"], x, strict=True)], 1), y


def predictions(model: Cnp, x: Tensor, y: Tensor, at: Tensor) -> Tensor:
    """A row for each target: the means, the sigmas, the probabilities."""
    with torch.no_grad():
        mean, sigma, probabilities = model.predict(x, y, at)
    return torch.cat([mean, sigma, *probabilities], 1)


def write_case(name: str, metadata: Metadata, clip: float | None) -> None:
    path = FOLDER / f"{name}.safetensors"
    save(lively(Cnp(metadata, encoder=[7, 13, 35], decoder=[6, 11])), metadata, path)
    model = load(path)
    series = [(*points(metadata, n), *points(metadata, m)) for n, m in SIZES]
    expected = {
        f"series.{index}.{part}": tensor
        for index, tensors in enumerate(series)
        for part, tensor in zip(["x", "y", "at", "truth"], tensors, strict=True)
    }
    with torch.no_grad():
        expected["outputs"] = torch.cat([model(x, y, at)[0] for x, y, at, _ in series])
    expected["predictions"] = torch.cat([predictions(model, x, y, at) for x, y, at, _ in series])

    adam, losses = torch.optim.Adam(model.parameters(), lr=RATE), []
    for step in range(STEPS):
        adam.zero_grad()
        loss = torch.cat([model.losses(*tensors) for tensors in series]).mean()
        loss.backward()
        losses.append(loss.detach())
        if step == 0:
            expected |= {
                f"gradient.{n}": p.grad.float() for n, p in model.named_parameters() if p.grad is not None
            }
        if clip:
            norm = torch.nn.utils.clip_grad_norm_(model.parameters(), clip)
            assert norm > clip, "this case is meant to clip"
        adam.step()
    expected |= {f"trained.{name}": tensor.float() for name, tensor in model.state_dict().items()}
    expected |= {"losses": torch.stack(losses), "rate": torch.tensor([RATE])}
    expected["clip"] = torch.tensor([clip] if clip else [])
    save_file(
        {key: tensor.contiguous() for key, tensor in expected.items()},
        path.with_suffix(".expected.safetensors"),
    )


def write_bare() -> None:
    """A state dict with no metadata, deep enough that `encoder.10` sorts before `encoder.2` as text. The test
    makes the same points from the same formulas."""
    metadata = {"x": [X, X], "y": [Y, Y], "floor": 0.1}
    model = lively(Cnp(metadata, encoder=[12] * 6, decoder=[128, 128]))
    save_file(model.float().state_dict(), FOLDER / "bare.safetensors")
    index = torch.arange(2 * LARGE, dtype=torch.float64).reshape(LARGE, 2)
    x, y, at = 2 * (0.7 * index).sin(), 1 + (1.3 * index).cos(), 2 * (0.9 * index[:PERIOD]).cos()
    expected = {
        "small": predictions(model.double(), x[:7], y[:7], at[:50]),
        "large": predictions(model, x, y, at),
    }
    save_file(expected, FOLDER / "bare.expected.safetensors")


def main() -> None:
    for seed, (name, (metadata, clip)) in enumerate(CASES.items()):
        torch.manual_seed(seed)
        write_case(name, metadata, clip)
    write_bare()


if __name__ == "__main__":
    main()
