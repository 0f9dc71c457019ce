"""One likelihood and gradient of four RBF terms on 424 features, beside GPyTorch, tinygp and bare LAPACK."""

import numpy as np
from common import best_of, in_process, show, timed

LOGS = np.log([3.0, 6.0, 12.0, 24.0, 0.1])


def problem(rows):
    random = np.random.default_rng(0)
    X = random.poisson(0.05, (rows, 424)).astype(float)
    return X, X @ random.normal(size=424) / 5


def measure(evaluate):
    first, (value, gradient) = timed(evaluate)
    return {
        "first": first,
        "warm": best_of(evaluate, 20 if first < 2 else 3),
        "found": [float(value), *map(float, gradient)],
    }


def with_jax(loss, *arguments):
    import jax

    compiled = jax.jit(jax.value_and_grad(loss))
    return measure(lambda: jax.block_until_ready(compiled(LOGS, *arguments)))


def jaxprop(rows):
    """As in a fit, the distances are computed once, beforehand."""
    import jax

    import jaxprop as jp
    from jaxprop.numerics.parameters import flatten

    jax.config.update("jax_enable_x64", True)
    model = jp.GaussianProcess(sum(jp.kernels.RBF() for _ in range(4)), mean=0.0, variance=None, standardise=False)
    data = jax.device_put(model.bind(*problem(rows), None, None, None)[1])
    rebuild, prepared = flatten(model, model.free)[1], model.kernel.prepare(data.X, data.X)
    return with_jax(lambda logs, *fixed: rebuild(logs).loss(*fixed), prepared, data, model.prior(data))


def tinygp(rows):
    import jax
    import tinygp

    jax.config.update("jax_enable_x64", True)

    def loss(logs, X, y):
        values = jax.numpy.exp(logs)
        kernel = sum(tinygp.kernels.ExpSquared(values[i]) for i in range(4))
        return -tinygp.GaussianProcess(kernel, X, diag=values[4]).log_probability(y)

    return with_jax(loss, *jax.device_put(problem(rows)))


def gpytorch(rows):
    import gpytorch
    import torch

    X, y = map(torch.tensor, problem(rows))
    logs = torch.tensor(LOGS, requires_grad=True)
    terms = [gpytorch.kernels.RBFKernel().double() for _ in range(4)]
    for term, value in zip(terms, np.exp(LOGS), strict=False):
        term.lengthscale = value
    kernel, raw = gpytorch.kernels.AdditiveKernel(*terms), [term.raw_lengthscale for term in terms]

    def evaluate():
        with gpytorch.settings.fast_computations(False, False, False):
            covariance = kernel(X).add_diagonal(logs[4].exp())
            loss = -gpytorch.distributions.MultivariateNormal(torch.zeros_like(y), covariance).log_prob(y)
        *by_raw, by_logs = torch.autograd.grad(loss, [*raw, logs])
        return loss.item(), [
            (g * t.lengthscale / r.sigmoid()).item() for g, t, r in zip(by_raw, terms, raw, strict=True)
        ] + [by_logs[4]]

    return measure(evaluate)


def lapack(rows):
    from scipy.linalg import lapack

    X = problem(rows)[0]
    K = np.asfortranarray(X @ X.T + np.eye(rows))
    return best_of(lambda: lapack.dpotri(lapack.dpotrf(K, lower=True)[0], lower=True, overwrite_c=True), 10)


if __name__ == "__main__":
    table = []
    for rows in (776, 2565):
        (ours, memory), bare = in_process(__file__, "jaxprop", rows), in_process(__file__, "lapack", rows)[0]
        peers = {name: in_process(__file__, name, rows)[0] for name in ("gpytorch", "tinygp")}
        for peer in peers.values():
            np.testing.assert_allclose(ours["found"], peer["found"], rtol=1e-4)
        table.append({
            "Rows": str(rows), "First call, s": ours["first"], "Warm, ms": 1e3 * ours["warm"], "Peak GB": memory,
            **{f"{name}, ms": 1e3 * peer["warm"] for name, peer in peers.items()},
            "Ratio": min(peer["warm"] for peer in peers.values()) / ours["warm"], "dpotrf + dpotri, ms": 1e3 * bare,
        })  # fmt: skip
    show("Likelihood and gradient", table)
