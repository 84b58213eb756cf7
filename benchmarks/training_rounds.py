"""Time whole rounds, each with its test, beside a plain PyTorch loop.

    python benchmarks/training_rounds.py [--cpu-time] [CASE]...

There are 100 devices on Fashion-MNIST. The engine and the loop take turns of several rounds, and a
figure is the median. The loop trains on one thread or on all, whichever is faster, and tests on
all, in batches of 1,000. `--cpu-time` gives both one thread and counts processor time instead.
"""

import argparse
import itertools
import time
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from learning.datasets.loading import load
from learning.federation import Federation
from learning.models import plain_module
from learning.records import Clients, Jobs
from learning.settings import Learning
from learning.shapes import plan

DATA = {"kind": "fashion-mnist", "path": "/usr/share/datasets/fashion-mnist"}
RATE = 0.02
TURN_SECONDS = 0.2


def dense(shape, outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, outputs))


def group_norm(shape, outputs):
    def block(inputs, channels):
        convolution = nn.Conv2d(inputs, channels, 3, padding=1)
        return convolution, nn.GroupNorm(4, channels), nn.ReLU(), nn.MaxPool2d(2)

    return nn.Sequential(*block(1, 16), *block(16, 32), nn.Flatten(), nn.Linear(1568, outputs))


def mcmahan(shape, outputs):
    def block(inputs, channels):
        return nn.Conv2d(inputs, channels, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)

    top = nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, outputs)
    return nn.Sequential(*block(1, 32), *block(32, 64), *top)


class Residual(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.first, self.norm = nn.Linear(784, 96), nn.LayerNorm(96)
        self.inner, self.last = nn.Linear(96, 96), nn.Linear(96, outputs)

    def forward(self, images):
        hidden = self.first(images.view(len(images), -1))
        return self.last(hidden + self.inner(functional.gelu(self.norm(hidden))))


def dropout(shape, outputs):
    hidden = nn.Linear(784, 128), nn.ReLU(), nn.Dropout(0.2)
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(128, outputs))


class BatchNorm(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(1, 12, 5), nn.BatchNorm2d(12))
        self.second = nn.Sequential(nn.Conv2d(12, 24, 3), nn.BatchNorm2d(24))
        self.last = nn.Linear(600, outputs)

    def forward(self, images):
        for block in self.first, self.second:
            images = functional.max_pool2d(functional.relu(block(images)), 2)
        return self.last(images.view(-1, 600))


CASES = {  # The model, the cohort, the steps and the batch size.
    "logistic": ("logistic", 4, 6, 32),
    "mlp": ({"kind": "mlp", "hidden": [200, 200]}, 10, 60, 10),
    "lenet": ("lenet", 10, 5, 32),
    "own-dense": (dense, 20, 10, 16),
    "own-group-norm": (group_norm, 10, 10, 16),
    "own-mcmahan": (mcmahan, 10, 10, 10),
    "wide-mlp": ({"kind": "mlp", "hidden": [512]}, 15, 8, 50),
    "cnn": ("cnn", 12, 8, 20),
    "own-residual": (Residual, 16, 12, 20),
    "own-dropout": (dropout, 12, 15, 24),
    "own-batch-norm": (BatchNorm, 8, 8, 32),
}


def loop_train(module, inputs, targets, cohort, steps, batch):
    parameters = list(module.train().parameters())
    values = [parameter.detach() for parameter in parameters]
    start, total = [value.clone() for value in values], [value * 0 for value in values]
    for _ in range(cohort):
        for rows in torch.randint(len(inputs), (steps, batch)):
            loss = functional.cross_entropy(module(inputs.index_select(0, rows)), targets[rows])
            torch._foreach_add_(values, torch.autograd.grad(loss, parameters), alpha=-RATE)
        torch._foreach_add_(total, values, alpha=1 / cohort)
        torch._foreach_copy_(values, start)
    torch._foreach_copy_(values, total)


@torch.no_grad()
def loop_test(module, inputs, targets):
    outputs = torch.cat([module.eval()(part) for part in inputs.split(1000)])
    return functional.cross_entropy(outputs, targets), (outputs.argmax(1) == targets).sum()


def compare(name, clock, threads, seconds):
    model, cohort, steps, batch = CASES[name]
    build, zeros = model if callable(model) else None, np.zeros(100, int)
    chosen = "own.py:make" if build else model
    given = {"batch_size": batch, "learning_rate": RATE, "device": "cpu"}
    settings = Learning(dataset=DATA, model=chosen, **given)
    clients = Clients(zeros + 590, zeros, ("all",), zeros)
    federation = Federation(settings, clients, 0, validation=False, build=build)
    data, start = load(settings.dataset), federation.initial_model()
    module = build(data.shape, 10) if build else plain_module(plan(settings.model, data.shape, 10))
    train, test = map(torch.from_numpy, data.inputs(True))
    targets, test_targets = torch.from_numpy(data.targets), torch.from_numpy(data.test_targets)

    def timed(threads, work, *arguments):
        torch.set_num_threads(threads)
        began = clock()
        work(*arguments)
        return 1000 * (clock() - began)

    def our_round(round):
        who = np.sort(np.random.default_rng(round).permutation(100)[:cohort])
        training = timed(threads, federation.train, start, Jobs(who, zeros[who] + steps), round)
        return training, timed(threads, federation.test, start)

    def loop_round(count, _):
        training = timed(count, loop_train, module, train, targets, cohort, steps, batch)
        return training, timed(threads, loop_test, module, test, test_targets)

    def turn(play):
        """Rounds in a row, as in a run. The first finds the other's data in the caches."""
        time.sleep(0.02 * (threads > 1))  # Until the other's threads have stopped spinning.
        rounds, end = [], clock() + TURN_SECONDS
        while not rounds or clock() < end:
            rounds.append(play(next(numbers)))
        return np.median(rounds, 0)

    turns, numbers, end = [], itertools.count(1), clock() + seconds
    while len(turns) < 4 or clock() < end:
        loops = [turn(partial(loop_round, count)) for count in {1, threads}]
        turns.append([*turn(our_round), *min(loops, key=sum)])
    times = np.array(turns[1:])
    ours, loops = times[:, :2].sum(1), times[:, 2:].sum(1)
    parts = np.median(times, 0)
    print(
        f"| `{name}` | {cohort}, {steps} x {batch} | {parts[0]:.1f} + {parts[1]:.1f} "
        f"| {parts[2]:.1f} + {parts[3]:.1f} | {np.median(loops / ours):.1f}x |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    parser.add_argument("--seconds", type=float, default=5, help="the least time for each case")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    threads = 1 if args.cpu_time else torch.get_num_threads()
    print("| Case | Cohort, steps x batch | fl-abm: training + test, ms | Loop | Lead |")
    print("|---|---|---|---|---|")
    for name in args.cases or CASES:
        compare(name, clock, threads, args.seconds)


if __name__ == "__main__":
    main()
