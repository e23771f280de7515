"""MR-BMA's Gibbs sampler of slots in NumPy, with rank-one updates and all columns scored at once."""

import numpy as np
from scipy.linalg.blas import dger

CHAINS, BURN_IN, BATCHES = 8, 48, 8


class Chain:
    """`loadings` holds the coefficients of each column, and then of y, regressed on the members."""

    def __init__(self, regression, min_size, max_size, random, start=None, burn_in=BURN_IN):
        self.regression, self.random, self.max_size = regression, random, max_size
        slots = max_size + regression.d - regression.counted
        self.products = np.column_stack([regression.a, regression.xty])
        self.members = []
        self.loadings = np.zeros((slots, regression.d + 1))
        self.inverse = np.zeros((slots, slots))
        self.variance = np.append(regression.a.diagonal(), regression.yty)
        self.residual = np.append(regression.xty, regression.yty)
        full = burn_in // 4 if start is None else 0
        start = (
            random.choice(regression.counted, max_size, replace=False).tolist() if start is None else start
        )
        self.slots = start + [None] * (slots - len(start))
        for column in start:
            self.add(column)
        for self.min_size, sweeps in ((max_size, full), (min_size, burn_in - full)):
            if sweeps:
                self.run(sweeps)

    def add(self, column):
        k = len(self.members)
        own = self.loadings[:k, column].copy()
        left = self.products[column] - self.products[column, self.members] @ self.loadings[:k]
        self.loadings[k] = row = left / left[column]
        self._update(k, own, row, left[column], -1)
        self.inverse[k, :k] = self.inverse[:k, k] = -own / left[column]
        self.inverse[k, k] = 1 / left[column]
        self.members.append(column)

    def remove(self, column):
        i, k = self.members.index(column), len(self.members) - 1
        row, pivot = self.loadings[i].copy(), 1 / self.inverse[i, i]
        own = self.inverse[i] * -pivot
        # The last member takes the place of the one that leaves.
        own[i], self.loadings[i], self.members[i] = own[k], self.loadings[k], self.members[k]
        self.inverse[i] = self.inverse[k]
        self.inverse[:, i] = self.inverse[:, k]
        self.members.pop()
        self._update(k, own[:k], row, pivot, 1)

    def _update(self, k, own, row, pivot, sign):
        if k:
            dger(sign, row, own, a=self.loadings[:k].T, overwrite_a=True)
            self.inverse[:k, :k] -= own[:, None] * (own * (sign / pivot))
        scaled = row * (sign * pivot)
        self.variance += scaled * row
        self.residual += scaled * row[-1]

    def probabilities(self):
        """Of each column filling the open slot, and last of its staying empty."""
        regression, size = self.regression, len(self.members)
        variance = np.maximum(self.variance[:-1], regression.precision)
        explained = self.residual[:-1] ** 2 / (variance * self.residual[-1])
        explained[self.members] = 0
        logs = np.empty(regression.d + 1)
        logs[:-1] = regression.log_entry - 0.5 * (np.log(variance) + regression.n * np.log1p(-explained))
        logs[self.members] = -np.inf
        logs[-1] = np.log(len(self.slots) - size)
        counted = sum(member < regression.counted for member in self.members)
        if counted < self.min_size:
            logs[regression.counted :] = -np.inf
        elif counted == self.max_size:
            logs[: regression.counted] = -np.inf
        weights = np.exp(logs - logs.max())
        return weights / weights.sum()

    def run(self, sweeps, draws=None):
        """Two estimates of the MIPs: by being in the model, and by entering it. Models join `draws`."""
        d, slots = self.regression.d, self.slots
        held, entries, chances = [], np.zeros(d + 1), None
        for uniforms in self.random.random((sweeps, len(slots))).tolist():
            for slot, uniform in enumerate(uniforms):
                if slots[slot] is not None:
                    self.remove(slots[slot])
                    slots[slot] = chances = None
                if chances is None:
                    chances = self.probabilities()
                entries += chances
                held += self.members
                if uniform >= chances[-1]:
                    slots[slot] = int(chances.cumsum().searchsorted(uniform - chances[-1], side="right"))
                    self.add(slots[slot])
                    chances = None
            if draws is not None:
                draws.append(self.members.copy())
        return (np.bincount(held, minlength=d) + entries[:-1]) / (len(slots) * sweeps), entries[:-1] / sweeps


def estimate(batches):
    """The mix of the two estimates that varies least, and its error. Axes: chain, batch, kind, column."""
    stays, gaps = batches[:, :, 0], batches[:, :, 1] - batches[:, :, 0]
    centred = gaps - gaps.mean((0, 1))
    share = np.clip(-(stays * centred).sum((0, 1)) / ((centred**2).sum((0, 1)) + 1e-300), 0, 1)
    mixed = stays + share * gaps
    by_batches = mixed.var((0, 1), ddof=2) / mixed[:, :, 0].size
    by_chains = mixed.mean(1).var(0, ddof=1) / len(mixed)
    variance = np.where(by_chains > 2.8 * by_batches, by_chains, by_batches)
    return np.minimum(mixed.mean((0, 1)), 1), np.sqrt(variance)


def sample(regression, min_size, max_size, precision, seed, draws=None):
    """The MIPs, their standard errors, and the sweeps that it took to reach `precision`."""
    streams = np.random.default_rng(seed).spawn(CHAINS)
    burn_in = 16 if precision >= 0.02 else BURN_IN
    chains = [Chain(regression, min_size, max_size, random, burn_in=burn_in) for random in streams]
    length, batches = max(1, int(0.1 / precision)), np.empty((CHAINS, 0, 2, regression.d))
    while True:
        more = max(2, BATCHES - batches.shape[1])
        batches = np.concatenate(
            [batches, [[chain.run(length, draws) for _ in range(more)] for chain in chains]], 1
        )
        mip, se = estimate(batches)
        if se[: regression.counted].max() <= precision:
            return mip, se, CHAINS * batches.shape[1] * length
        if batches.shape[1] == 2 * BATCHES:
            length, batches = 2 * length, (batches[:, ::2] + batches[:, 1::2]) / 2
