"""The ensemble beside PyTorch: the same networks, batches and steps, in CPU seconds on one thread.

bmod's time is the whole fit from the model's text, with compiling, held-out scores and calibration. PyTorch's
is the training loop alone, in float32 with fused Adam. It trains the members one after another, as is usual,
and also all at once as stacked tensors. The error is the RMSE of the members' mean on new rows.
"""

import argparse
import os
import time
import warnings
from itertools import pairwise
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle BLAS threads spin, which would count as work.

import numpy as np
import torch

import bmod

MODEL = Path(__file__).parents[1] / "examples" / "neural_regression.bmod"
SIZES, BATCH, RATE, TARGET = (8, 50, 50, 2), 32, 0.01, 3


def friedman(rows, rng):
    x = rng.random((rows, SIZES[0]))
    mean = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return x, rng.normal(mean, 0.5 + x[:, 0])


def with_bmod(x, y, new, members, epochs):
    began = time.process_time()
    model = bmod.load(MODEL, {"X": x, "y": y})
    fit = model.sample(
        "ensemble", members=members, epochs=epochs, batch_size=BATCH, seed=1, threads=1, progress=False
    )
    return time.process_time() - began, fit.predict({"X": new})["y"].mean, fit.run.choices["steps"]


class Stacked(torch.nn.Module):
    """A linear layer of each member."""

    def __init__(self, members, fan_in, fan_out):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.randn(members, fan_in, fan_out) / (3 * fan_in) ** 0.5)
        self.biases = torch.nn.Parameter(torch.zeros(members, 1, fan_out))

    def forward(self, units):
        return torch.baddbmm(self.biases, units, self.weights)


def trained(layer, leading, x, y, steps):
    parts = [part for sizes in pairwise(SIZES) for part in (layer(*sizes), torch.nn.SiLU())]
    network = torch.nn.Sequential(*parts[:-1])
    adam = torch.optim.Adam(network.parameters(), RATE, weight_decay=1e-4, fused=True)
    for step, rows in enumerate(torch.randint(len(y), (steps, *leading, BATCH))):
        adam.param_groups[0]["lr"] = RATE * (1 - step / steps)
        mean, log_sd = network(x[rows]).unbind(-1)
        adam.zero_grad()
        (log_sd + ((y[rows] - mean) * torch.exp(-log_sd)).square() / 2).mean(-1).sum().backward()
        adam.step()
    return network


def with_torch(x, y, new, members, steps, is_stacked):
    inputs, later = (torch.tensor((each - x.mean(0)) / x.std(0), dtype=torch.float32) for each in (x, new))
    outcome, began = torch.tensor((y - y.mean()) / y.std(), dtype=torch.float32), time.process_time()
    if is_stacked:
        network = trained(lambda *sizes: Stacked(members, *sizes), [members], inputs, outcome, steps)
        outputs = network(later.expand(members, -1, -1))
    else:
        outputs = torch.stack(
            [trained(torch.nn.Linear, [], inputs, outcome, steps)(later) for _ in range(members)]
        )
    return time.process_time() - began, y.mean() + y.std() * outputs[..., 0].mean(0).detach().numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--members", type=int, default=10)
    parser.add_argument("--epochs", type=int, help="by default the ensemble's own")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(1)
    rng = np.random.default_rng(1)
    (x, y), (new, truth) = friedman(args.rows, rng), friedman(2000, rng)

    with_bmod(x, y, new, 2, 1), with_torch(x, y, new, 1, 10, False)  # These fill the caches.
    ours, mean, steps = with_bmod(x, y, new, args.members, args.epochs)
    results = {
        "bmod": (ours, mean),
        "PyTorch": with_torch(x, y, new, args.members, steps, is_stacked=False),
        "PyTorch, stacked": with_torch(x, y, new, args.members, steps, is_stacked=True),
    }
    print(f"{args.members} members, {steps:,} steps of {BATCH} rows each\n")
    print("| Tool | CPU seconds | Times bmod's | RMSE |\n|---|---|---|---|")
    for name, (seconds, mean) in results.items():
        print(
            f"| {name} | {seconds:.1f} | {seconds / ours:.1f} | {np.sqrt(np.mean((mean - truth) ** 2)):.2f} |"
        )
    raise SystemExit(0 if results["PyTorch"][0] >= TARGET * ours else 1)


if __name__ == "__main__":
    main()
