"""The model of docs/model.md in PyTorch, and how to save and load its file.

It is written to be read beside the equations, one series at a time. `x` is `[points, x columns]` and `y` is
`[points, outputs]`, in the data's units; NaN marks a missing value, and a class is its label's index.
"""

import itertools
import json
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

VERSION = 3
GROUPS = 8

Metadata = dict[str, Any]


def save(module: nn.Module, metadata: Metadata, path: Path | str) -> None:
    """Saves any module whose `encoder` and `decoder` are `nn.Sequential`s, with its columns and scaling."""
    tensors = {name: tensor.float().contiguous() for name, tensor in module.state_dict().items()}
    save_file(tensors, path, metadata={"cnp": json.dumps({"version": VERSION, **metadata})})


def load(path: Path | str) -> "Cnp":
    """Loads a file that `cnp train` or `save` wrote, in f64."""
    with safe_open(path, "pt") as file:
        metadata = json.loads(file.metadata()["cnp"])
    if metadata["version"] > VERSION:
        raise ValueError(f"{path} has format version {metadata['version']}; this script knows {VERSION}")
    if metadata.get("aggregate") == "neighbours" or metadata.get("mixture", 1) > 1:
        raise ValueError(f"{path} has neighbours or a mixture, which this script does not implement")
    tensors = load_file(path)

    def widths(network: str) -> list[int]:
        names = (f"{network}.{index}.bias" for index in itertools.count(0, 2))
        return [len(tensors[name]) for name in itertools.takewhile(tensors.__contains__, names)]

    model = Cnp(metadata, widths("encoder"), widths("decoder")[:-1])
    model.load_state_dict(tensors)
    return model


def mlp(*sizes: int) -> nn.Sequential:
    layers = [layer for pair in itertools.pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Slots(nn.Module):
    """The local mean. Letters index points (n, m), groups (g), slots (k), blocks (b) and x columns (d)."""

    def __init__(self, slots: int, x_columns: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.empty(GROUPS, slots, x_columns).uniform_(-2.2, 2.2))
        self.log_sharpness = nn.Parameter(torch.linspace(1.5, -0.5, GROUPS)[:, None].repeat(1, x_columns))

    def shares(self, x: Tensor) -> Tensor:
        distance = self.log_sharpness.exp()[:, None] * (x[:, None, None] - self.centres)
        return (-0.5 * distance.square().sum(-1)).softmax(-1)

    def forward(self, r: Tensor, x: Tensor, y: Tensor, p: Tensor, at: Tensor) -> Tensor:
        context_shares, target_shares = self.shares(x), self.shares(at)

        def read(payload: Tensor) -> Tensor:
            """`[n, g, ...]` to `[m, g, ...]`."""
            sums = torch.einsum("ngk,ng...->gk...", context_shares, payload)
            return torch.einsum("mgk,gk...->mg...", target_shares, sums)

        def read_in_every_group(payload: Tensor) -> Tensor:
            return read(payload[:, None].expand(-1, GROUPS, -1, -1))

        x, y, p = x[:, None], y[..., None], p[..., None]  # All [n, b, d], once broadcast.
        mass, count = read_in_every_group(p), read_in_every_group(torch.ones_like(p))
        mean_y, mean_yy, mean_x, mean_xx, mean_xy = (
            read_in_every_group(p * value) / (mass + 1e-9) for value in (y, y * y, x, x * x, x * y)
        )
        s = self.log_sharpness.exp()[:, None]
        q = mass / (mass + 0.001)
        a = s * (mean_x - at[:, None, None])
        b = s**2 * (mean_xx - mean_x**2) + 0.2
        t = s * (mean_xy - mean_x * mean_y) / b

        groups = functional.pad(r, (0, -r.shape[1] % 32)).unflatten(1, (GROUPS, -1))
        channels = read(groups) / (count[:, :, 0] + 0.001)
        of_y = torch.cat(
            [q * mean_y, (mass + 0.001).log() / 3, q * (mean_yy - mean_y**2 + 0.01).sqrt(), q], -1
        )
        of_x = torch.stack([q * a, q * b.sqrt(), q * t, -q * a * t], -1).flatten(-2)
        return torch.cat([channels, torch.cat([of_y, of_x], -1).flatten(-2)], -1).flatten(1)


class Frame(NamedTuple):
    """Standardises a column as `(value - centre) / spread`."""

    centre: float
    spread: float

    def refitted(self, values: Tensor) -> "Frame":
        if len(values) == 0:
            return self
        mean = values.mean().item()
        constant = bool((values == values[0]).all())
        return Frame(mean, (0.1 * abs(mean) or self.spread) if constant else values.std(correction=0).item())


class Cnp(nn.Module):
    """`metadata` is the file's JSON value; `encoder` and `decoder` are the widths before the head."""

    def __init__(self, metadata: Metadata, encoder: list[int], decoder: list[int]) -> None:
        super().__init__()
        self.metadata = {"aggregate": "mean", "slots": 32, "scaling": "fixed", "presence": False, **metadata}
        self.classes = {index: len(y["labels"]) for index, y in enumerate(metadata["y"]) if y.get("labels")}
        self.numbers = [index for index in range(len(metadata["y"])) if index not in self.classes]
        x, numbers, labels = len(metadata["x"]), len(self.numbers), sum(self.classes.values())
        flags = numbers if self.metadata["presence"] else 0
        levels = numbers if self.metadata["scaling"] == "centred" else 0
        summary = encoder[-1]
        self.slots = Slots(self.metadata["slots"], x) if self.metadata["aggregate"] == "local" else None
        if self.slots:
            summary += -summary % 32 + GROUPS * max(numbers, 1) * 4 * (1 + x)
        self.encoder = mlp(x + numbers + flags + labels + levels, *encoder)
        self.decoder = mlp(summary + x + levels, *decoder, 2 * numbers + labels)
        self.double()

    def warped(self, y: Tensor) -> Tensor:
        """The numbers among `y`, or their logarithms where the column says so."""
        logs = torch.tensor([bool(column.get("log")) for column in self.metadata["y"]])
        return torch.where(logs, y.log(), y)[:, self.numbers]

    def frames(self, x: Tensor, numbers: Tensor) -> tuple[list[Frame], list[Frame], list[float]]:
        """The frames of x and of the numbers, and the levels, from the context alone."""
        of_x, of_y = (
            [Frame(column.get("centre", 0.0), column.get("spread", 1.0)) for column in columns]
            for columns in (self.metadata["x"], [self.metadata["y"][index] for index in self.numbers])
        )
        refitted = [frame.refitted(y[~y.isnan()]) for frame, y in zip(of_y, numbers.T, strict=True)]
        if self.metadata["scaling"] == "context":
            return [frame.refitted(values) for frame, values in zip(of_x, x.T, strict=True)], refitted, []
        if self.metadata["scaling"] == "centred":
            pairs = list(zip(of_y, refitted, strict=True))
            levels = [(new.centre - old.centre) / old.spread for old, new in pairs]
            return of_x, [Frame(new.centre, old.spread) for old, new in pairs], levels
        return of_x, of_y, []

    def forward(self, x: Tensor, y: Tensor, at: Tensor) -> tuple[Tensor, list[Frame]]:
        """The decoder's output at each target, and the frames that its numbers are in."""
        kept = ~y.isnan().all(1)
        if not self.metadata["presence"]:
            kept &= ~y[:, self.numbers].isnan().any(1)
        x, y = x[kept], y[kept]
        of_x, of_y, level_list = self.frames(x, self.warped(y))
        x, at, numbers = standardised(x, of_x), standardised(at, of_x), standardised(self.warped(y), of_y)
        present, numbers, levels = (~numbers.isnan()).double(), numbers.nan_to_num(), x.new_tensor(level_list)
        flags = [present] if self.metadata["presence"] else []
        one_hot = [y[:, [index]] == torch.arange(labels) for index, labels in self.classes.items()]
        r = self.encoder(torch.cat([x, numbers, *flags, *one_hot, levels.expand(len(x), -1)], 1))
        if self.slots is None:
            summary = (r.sum(0) / max(len(r), 1)).expand(len(at), -1)
        elif self.numbers:
            summary = self.slots(r, x, numbers, present, at)
        else:
            summary = self.slots(r, x, x.new_zeros(len(x), 1), x.new_ones(len(x), 1), at)
        return self.decoder(torch.cat([summary, at, levels.expand(len(at), -1)], 1)), of_y

    def heads(self, outputs: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        mean, raw, *logits = outputs.split([len(self.numbers)] * 2 + list(self.classes.values()), 1)
        floor = self.metadata["floor"]
        return mean, floor + (1 - floor) * functional.softplus(raw), logits

    def predict(self, x: Tensor, y: Tensor, at: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Each number's mean and sigma in the data's units (of its logarithm, under `log`), and each class
        output's probabilities."""
        outputs, frames = self(x, y, at)
        mean, sigma, logits = self.heads(outputs)
        centre, spread = mean.new_tensor(frames).reshape(-1, 2).T
        return centre + spread * mean, spread * sigma, [values.softmax(1) for values in logits]

    def losses(self, x: Tensor, y: Tensor, at: Tensor, truth: Tensor) -> Tensor:
        """The negative log-likelihood of each target value that is present. Training takes a batch's mean."""
        outputs, frames = self(x, y, at)
        mean, sigma, logits = self.heads(outputs)
        numbers = standardised(self.warped(truth), frames)
        known = ~numbers.isnan()
        parts = [Normal(mean[known], sigma[known]).log_prob(numbers[known])]
        for index, values in zip(self.classes, logits, strict=True):
            known = ~truth[:, index].isnan()
            parts.append(values[known].log_softmax(1).gather(1, truth[known, index].long()[:, None])[:, 0])
        return -torch.cat(parts)


def standardised(values: Tensor, frames: list[Frame]) -> Tensor:
    centre, spread = values.new_tensor(frames).reshape(-1, 2).T
    return ((values - centre) / spread).clamp(-1e6, 1e6)
