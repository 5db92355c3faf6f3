from .bayes_factors import log_bayes_factor as log_bayes_factor
from .bayes_factors import rank_models as rank_models
from .estimator import log_evidence as log_evidence
