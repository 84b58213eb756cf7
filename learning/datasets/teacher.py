"""The student-teacher data of Liang et al. (2020), on which SEMTS's equation 3 rests.

Client k's targets are u_k . x plus noise of variance gamma^2, where x is a constant 1 and d - 1
standard normal inputs. Its teacher u_k is the common one plus its own normal offset, whose
squared length is sigma^2 on average.
"""

import numpy as np

from learning.datasets.dataset import Dataset
from learning.draws import Purpose, generator
from learning.records import Floats, Integers
lazy from learning.datasets.builtin.student_teacher import StudentTeacher

TEST_SAMPLES = 4096
MAX_VALUES = 2**30
"""Samples times features: 4 GiB of float32."""


class Teachers:
    """Every client's teacher, and samples drawn from them."""

    def __init__(self, settings: StudentTeacher, clients: int, seed: int) -> None:
        self._settings, self._seed = settings, seed
        d, rng = settings.features, generator(seed, Purpose.TEACHERS)
        self._common = rng.standard_normal(d) / np.sqrt(d)
        # Whitened test inputs make a linear model's test loss its exact expected error.
        raw = np.column_stack([np.ones(TEST_SAMPLES), rng.standard_normal((TEST_SAMPLES, d - 1))])
        self._test = np.linalg.qr(raw)[0][:, 1:] * np.sqrt(TEST_SAMPLES)
        offsets = rng.standard_normal((clients, d)) * np.sqrt(settings.client_variance / d)
        self.coefficients: Floats = self._common + offsets
        """One row for each client: the intercept, then the slopes."""

    def draw(self, samples: Integers) -> Dataset:
        """The clients' samples, one client after another."""
        rng = generator(self._seed, Purpose.SAMPLES)
        values = rng.standard_normal((int(samples.sum()), self._settings.features), np.float32)
        inputs = np.ascontiguousarray(values[:, 1:])
        targets = values[:, 0] * np.float32(np.sqrt(self._settings.noise_variance))
        for teacher, end, count in zip(self.coefficients, samples.cumsum(), samples, strict=True):
            own = slice(end - count, end)
            targets[own] += teacher[0] + np.einsum("nd,d->n", inputs[own], teacher[1:])
        return Dataset(
            shape=inputs.shape[1:],
            classes=None,
            targets=targets,
            test_targets=self.exam(None)[0],
            read_inputs=lambda: (inputs, self._test),
        )

    def exam(self, among: Integers | None) -> tuple[Floats, float]:
        """Noise-free test targets and a constant, for the mean error over some clients' teachers.

        That mean is the error against their mean teacher, plus their variance around it.
        """
        teachers = self.coefficients if among is None else self.coefficients[among]
        mean = teachers.mean(axis=0)
        targets = mean[0] + np.einsum("nd,d->n", self._test, mean[1:])
        return targets.astype(np.float32), float(teachers.var(axis=0).sum())
