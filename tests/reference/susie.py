"""The sum of single effects with dense products and a general-purpose search for each prior variance."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, softmax


def susie(z, r, people=0, effects=10, iterations=30):
    """Each variant's probability. With `people`, each effect's noise is 1 + χ²/people, of the other effects' χ²."""
    alpha, means = np.zeros((2, effects, len(z)))
    for _ in range(iterations):
        before = alpha.copy()
        for effect in range(effects):
            others = means.sum(axis=0) - means[effect]
            fitted = r @ others
            left, noise = z - fitted, 1 + others @ fitted / people if people else 1
            half = left**2 / noise / 2

            def log_bf(shrinkage, half=half):
                return logsumexp(shrinkage * half) - np.log(len(half)) + np.log1p(-shrinkage) / 2

            grid = 1 - np.geomspace(1, 1e-6, 30)
            best = np.argmax([log_bf(shrinkage) for shrinkage in grid])
            bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
            found = minimize_scalar(lambda s, f=log_bf: -f(s), bounds=bounds, options={"xatol": 1e-9})
            alpha[effect] = softmax(found.x * half) * (found.fun < 0)
            means[effect] = alpha[effect] * found.x * left
        if np.abs(alpha - before).max() < 1e-5:
            break
    return 1 - np.prod(1 - alpha, axis=0)
