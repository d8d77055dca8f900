"""Times the notebook network in PyTorch, eager and compiled: as the paper writes it, with the identities,
and with the local mean, which is the default model for a table.

Batches are drawn beforehand and start in host memory, so uploads count, and so does a prediction's readback.
"""

import ctypes
import itertools
import sys
from collections.abc import Callable

import torch
from timing import Shape, arguments, measure, report
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 128
FLOOR = 0.1
GROUPS = 8
SLOTS = 32


def mlp(*sizes: int) -> nn.Sequential:
    layers = [
        layer for pair in itertools.pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))
    ]
    return nn.Sequential(*layers[:-1])


class Cnp(nn.Module):
    """Context `[series, n, 2]` and target x `[series, m, 1]` to mean and sigma, each `[series, m]`."""

    def __init__(self, identities: bool) -> None:
        super().__init__()
        self.identities = identities
        self.encoder = mlp(2, WIDTH, WIDTH, WIDTH)
        self.encoder_last = nn.Linear(WIDTH, WIDTH)
        self.decoder_first = nn.Linear(WIDTH + 1, WIDTH)
        self.decoder = mlp(WIDTH, WIDTH, 2)

    def forward(self, context: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.encoder(context).relu()
        if self.identities:
            r = self.encoder_last(hidden.mean(1, keepdim=True))
            w_r, w_x = self.decoder_first.weight.split(WIDTH, 1)
            first = torch.addcmul(functional.linear(r, w_r, self.decoder_first.bias), x, w_x.T)
        else:
            r = self.encoder_last(hidden).mean(1, keepdim=True)
            first = self.decoder_first(torch.cat([r.expand(-1, x.shape[1], -1), x], -1))
        mean, raw = self.decoder(first.relu_()).unbind(-1)
        return mean, FLOOR + (1 - FLOOR) * functional.softplus(raw)


class LocalCnp(nn.Module):
    """The same with the local mean of docs/model.md, in two batched products."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = mlp(2, WIDTH, WIDTH, WIDTH, WIDTH)
        self.decoder = mlp(WIDTH + 8 * GROUPS + 1, WIDTH, WIDTH, 2)
        self.centres = nn.Parameter(torch.linspace(-2.2, 2.2, SLOTS).repeat(GROUPS, 1, 1))
        self.log_sharpness = nn.Parameter(torch.linspace(2.4, -0.5, GROUPS)[:, None, None])

    def shares(self, x: Tensor) -> Tensor:
        """`[series, GROUPS, points, SLOTS]`. As in cnp, none is small enough to make denormal numbers."""
        logits = -0.5 * (self.log_sharpness.exp() * (x[:, None] - self.centres)).square()
        return (logits - logits.detach().amax(-1, keepdim=True)).clamp(min=-30).softmax(-1)

    def forward(self, context: Tensor, at: Tensor) -> tuple[Tensor, Tensor]:
        x, y = context.split(1, -1)
        moments = torch.cat([torch.ones_like(y), y, y * y, x, x * x, x * y], -1)[:, None]
        r = self.encoder(context).unflatten(-1, (GROUPS, -1)).transpose(1, 2)
        payload = torch.cat([r, moments.expand(-1, GROUPS, -1, -1)], -1)
        channels, mass, sums = (self.shares(at) @ (self.shares(x).mT @ payload)).split(
            [r.shape[-1], 1, 5], -1
        )
        m_y, m_yy, m_x, m_xx, m_xy = (sums / (mass + 1e-9)).split(1, -1)
        s, q = self.log_sharpness.exp(), mass / (mass + 1e-3)
        a, b = s * (m_x - at[:, None]), s * s * (m_xx - m_x * m_x).relu() + 0.2
        t, spread = s * (m_xy - m_x * m_y) / b, ((m_yy - m_y * m_y).relu() + 0.01).sqrt()
        statistics = [q * m_y, (mass + 1e-3).log() / 3, q * spread, q, q * a, q * b.sqrt(), q * t, -q * a * t]
        features = torch.cat([channels / (mass + 1e-3), *statistics], -1).transpose(1, 2).flatten(2)
        mean, raw = self.decoder(torch.cat([features, at], -1)).unbind(-1)
        return mean, FLOOR + (1 - FLOOR) * functional.softplus(raw)


def workload(shape: Shape, form: str, compiled: bool, device: torch.device) -> Callable[[], object]:
    """One training step, or one prediction."""
    on_gpu = device.type == "cuda"
    model = (LocalCnp() if form == "local" else Cnp(form == "identities")).to(device)
    sizes = [(shape.context, 2), (shape.targets, 1), (shape.targets,)]
    host = [torch.randn(shape.series, *size, pin_memory=on_gpu) for size in sizes]

    def loss(context: Tensor, x: Tensor, y: Tensor) -> Tensor:
        mean, sigma = model(context, x)
        value: Tensor = (0.5 * ((y - mean) / sigma).square() + sigma.log()).mean()
        return value

    def outputs(context: Tensor, x: Tensor) -> Tensor:
        return torch.stack(model(context, x), -1)

    function: Callable[..., Tensor] = loss if shape.task == "train" else outputs
    if compiled:
        torch.compiler.reset()
        function = torch.compile(function, dynamic=False, mode="reduce-overhead" if on_gpu else None)
    adam = torch.optim.Adam(model.parameters(), lr=1e-4, fused=True)

    def train() -> None:
        if compiled and on_gpu:
            torch.compiler.cudagraph_mark_step_begin()
        adam.zero_grad()
        torch.autograd.backward(function(*(tensor.to(device, non_blocking=True) for tensor in host)))
        adam.step()

    def predict() -> Tensor:
        with torch.inference_mode():
            return function(*(tensor.to(device, non_blocking=True) for tensor in host[:2])).cpu()

    return train if shape.task == "train" else predict


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so each call pays for fresh pages. This stops that."""
    trim_threshold, mmap_max = -1, -4  # From malloc.h.
    for option, value in [(trim_threshold, -1), (mmap_max, 0)]:
        if not ctypes.CDLL(None).mallopt(option, value):
            sys.exit("--tuned-malloc needs glibc")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--mode", choices=["eager", "compiled"], action="append", help="default: both")
    parser.add_argument(
        "--form", choices=["paper", "identities", "local"], action="append", help="default: the first two"
    )
    parser.add_argument("--tuned-malloc", action="store_true", help="keep freed memory; needs glibc")
    options = parser.parse_args()
    if options.tuned_malloc:
        keep_freed_memory()
    device = torch.device(options.device)
    if device.type == "cuda":
        torch.set_float32_matmul_precision("high")
        name, detail = torch.cuda.get_device_name(device), "TF32 products, CUDA graphs when compiled"
        wait: Callable[[], None] = torch.cuda.synchronize
    else:
        name, detail, wait = "cpu", f"f32, {torch.get_num_threads()} threads", torch.cpu.synchronize
    setup = f"PyTorch {torch.__version__}, {detail}, fused Adam"
    forms, modes = options.form or ["paper", "identities"], options.mode or ["eager", "compiled"]
    # The paper's form comes first, in case the run is cut short.
    for form, mode, shape in itertools.product(forms, modes, options.shapes):
        runner = f"PyTorch {mode}" + ("" if form == "paper" else f", {form}")
        runner += ", tuned malloc" if options.tuned_malloc else ""
        torch.manual_seed(0)
        call = workload(shape, form, mode == "compiled", device)
        try:
            report(runner, name, setup, shape, measure(call, options.seconds, wait))
        except RuntimeError as error:  # Compiling needs a C++ compiler, which the other rows do not.
            print(f"{runner}, {shape}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
