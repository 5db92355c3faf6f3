"""MorphZ, harmonic and nautilus, run in an environment of their own by ``evidence_hard.py``.

It sends one pickled request on standard input. Each array that comes back on standard output asks
for the log density at its rows, and a dictionary is the result. The peers keep their defaults,
but for harmonic's epochs (20, for 3) and standardisation, which its examples set, and one
network for nautilus's four: their training is nearly all its time. At the time limit, nautilus
gives the estimate that it has by then.
"""

import os
import pickle
import sys
import tempfile
import time

import numpy as np


def morphz(request, log_density):
    from morphZ import evidence

    draws = np.concatenate(request["draws"])
    with tempfile.TemporaryDirectory() as folder:  # it would reuse the fits that it finds there
        start = time.process_time()
        ((value, se),) = evidence(
            draws,
            log_posterior_function=lambda x: log_density(x[None])[0],
            log_posterior_values=log_density(draws),
            output_path=folder,
            show_progress=False,
        )
    return value, se, start


def harmonic(request, log_density):
    import harmonic as hm

    draws, start = request["draws"], time.process_time()
    # It takes its error from the spread of the chains, so it is given many short ones.
    draws = draws.reshape(40, -1, draws.shape[-1])
    chains = hm.Chains(draws.shape[-1])
    chains.add_chains_3d(draws, log_density(np.concatenate(draws)).reshape(len(draws), -1))
    training, inference = hm.utils.split_data(chains, training_proportion=0.5)
    flow = hm.model.RQSplineModel(draws.shape[-1], standardize=True)
    flow.fit(training.samples, epochs=20)
    evidence = hm.Evidence(inference.nchains, flow)
    evidence.add_chains(inference)
    return -evidence.ln_evidence_inv, max(np.abs(evidence.compute_ln_inv_evidence_errors())), start


def nautilus(request, log_density):
    from nautilus import Sampler

    (lower, upper), start = request["box"], time.process_time()
    log_volume = np.log(upper - lower).sum()

    sampler = Sampler(
        lambda u: lower + (upper - lower) * u,
        lambda x: log_density(x) + log_volume,
        n_dim=len(lower),
        n_networks=1,
        vectorized=True,
        seed=request["seed"],
    )
    finished = False
    while not finished and time.process_time() - start < request["time_limit"]:
        finished = sampler.run(discard_exploration=True, n_like_max=sampler.n_like + 500)
    return sampler.log_z, sampler.n_eff**-0.5, start


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the peers print must not get among the replies

    def send(message) -> None:
        pickle.dump(message, replies)
        replies.flush()

    def log_density(rows):
        send(np.asarray(rows, float))
        return pickle.load(sys.stdin.buffer)

    request = pickle.load(sys.stdin.buffer)
    np.random.seed(request["seed"])  # noqa: NPY002  # MorphZ and harmonic use the global stream
    method = {"morphz": morphz, "harmonic": harmonic, "nautilus": nautilus}[request["method"]]
    value, se, start = method(request, log_density)
    send({"value": float(value), "se": float(se), "seconds": time.process_time() - start})


if __name__ == "__main__":
    main()
