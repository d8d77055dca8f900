"""Times an exact Gaussian process by Cholesky on the CPU: the mean and variance at each target.

The kernel is the notebook's and is given, so no time goes to fitting it. It runs in f64, because a few
thousand points at this noise make the kernel matrix singular in f32.
"""

from functools import partial

import torch
from timing import arguments, measure, report
from torch import Tensor

LENGTH = 0.4
NOISE = 0.02


def kernel(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, None] - b).square_().mul_(-0.5 / LENGTH**2).exp_()


def posterior(x: Tensor, y: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    gram = kernel(x, x)
    gram.diagonal().add_(NOISE**2)
    factor = torch.linalg.cholesky(gram)
    solved = torch.linalg.solve_triangular(
        factor, torch.cat([y[:, None], kernel(x, targets)], 1), upper=False
    )
    weights, cross = solved[:, 0], solved[:, 1:]
    return weights @ cross, (1 + NOISE**2 - cross.square().sum(0)).sqrt()


def main() -> None:
    options = arguments(__doc__).parse_args()
    setup = f"PyTorch {torch.__version__}, f64, {torch.get_num_threads()} threads"
    torch.manual_seed(0)
    for shape in options.shapes:
        x, targets = (
            4 * torch.rand(count, dtype=torch.float64) - 2 for count in (shape.context, shape.targets)
        )
        report(
            "exact GP", "cpu", setup, shape, measure(partial(posterior, x, x.sin(), targets), options.seconds)
        )


if __name__ == "__main__":
    main()
