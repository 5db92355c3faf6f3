"""The experiments that ship with twinbayes, in the order of the syllabus."""

EXPERIMENTS = {
    "coin": "A coin with a Beta prior: estimates, predictions and the Bayes factor",
    "categorical": "A Dirichlet prior keeps unseen categories possible",
    "ridge": "Bayesian ridge on the diabetes data, with known and unknown noise",
    "lasso": "The Bayesian lasso: a sparse MAP estimate, and a posterior that is not",
    "number_game": "Learning a concept from positive examples: the size principle",
    "conjugate_families": "Poisson, the multivariate normals and the exponential family",
    "online_updating": "A posterior as the next prior, in every conjugate family",
    "model_selection": "Polynomials of degree 0 to 14: evidence against cross-validation",
    "regularization": "How much penalty, and L1 against L2",
    "early_stopping": "Why early stopping works, and where it stops being ridge",
    "nonconjugate_priors": "A coin and the diabetes data under priors that are not conjugate",
    "samplers": "Seven samplers, ranked by their true error against time",
    "evidence": "Estimators of the evidence against exact answers, as the dimension grows",
    "hierarchy": "Hierarchical models: the verdict beside R-hat, ESS and divergences",
    "cross_validation": "A hierarchical model's true held-out scores, beside PSIS and the evidence",
    "large_models": "Thousands of groups: the reference's cost, and what it finds",
    "default_bayes_factors": "The default t-test and regression, and how much their priors matter",
    "pymc_audit": "Every distribution that PyMC exports, held to its own generator",
}
