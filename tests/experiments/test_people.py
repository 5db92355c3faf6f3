from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from twinbayes.experiments._data import people
from twinbayes.experiments._data.ratings import read_ratings
from twinbayes.reports import Study

PUBLISHED = Path(__file__).parents[3] / "shared" / "data" / "number_game_ratings.csv"


def invented(sets, rng):
    rows = [(examples, target) for examples in sets for target in range(1, 101)]
    return pd.DataFrame(rows, columns=["examples", "target"]).assign(mean=rng.random(len(rows)))


def test_predictions_are_for_new_numbers_only():
    predicted = people.predictions(invented([(16,)], np.random.default_rng(1)), "classic")
    by_target = predicted.set_index("target")
    assert 16 not in by_target.index
    assert by_target.index[by_target["plug-in"] == 1].tolist() == [4, 64]
    assert by_target.loc[2, "averaged"] == pytest.approx(0.177918 + 0.106751 + 0.014336, abs=1e-5)


def test_correlations_are_scipys_and_their_error_is_that_of_independent_ratings():
    rng = np.random.default_rng(1)
    predicted = people.predictions(invented([(k,) for k in range(1, 101)], rng), "classic")
    r, resampled = people.correlations(predicted, rng)
    expected = [stats.pearsonr(predicted[m], predicted["mean"]).statistic for m in people.METHODS]
    np.testing.assert_allclose(r, expected)
    # An sd from 100 sets has a relative error of about 1 / √200.
    np.testing.assert_allclose(resampled.std(axis=0), len(predicted) ** -0.5, rtol=4 / np.sqrt(200))


def test_a_constant_prediction_has_no_correlation():
    ratings = invented([(11, 26, 74)], np.random.default_rng(1))  # only "all" holds these
    r, _ = people.correlations(people.predictions(ratings, "classic"), np.random.default_rng(1))
    assert np.isnan(r).all()


def test_the_comparison_reaches_the_report():
    study = Study(draft=True)
    people.compare(study, invented([(16,), (60, 52)], np.random.default_rng(1)))
    assert "197 ratings of new numbers, for 2 sets" in str(study.report("Title"))


@pytest.mark.skipif(
    not PUBLISHED.exists(), reason="the published ratings are not in ../shared/data"
)
def test_people_agree_more_with_the_average_than_with_the_plug_in():
    predicted = people.predictions(read_ratings(PUBLISHED), "full")
    (averaged, plug_in), resampled = people.correlations(predicted, np.random.default_rng(1))
    assert plug_in > 4 * resampled[:, 1].std()
    assert averaged - plug_in > 4 * np.diff(resampled).std()
