import inspect

import pytest

from dpm.runtime.keywords import forgiving


@forgiving
def fit(data, *, c=None, jobs=None, components=None):
    return data, c, jobs


def test_synonyms_reach_their_keyword_and_the_signature_stays():
    assert fit("a", C=0.05, threads=1) == ("a", 0.05, 1)
    assert list(inspect.signature(fit).parameters) == ["data", "c", "jobs", "components"]


def test_a_wrong_keyword_is_answered_with_the_nearest():
    with pytest.raises(TypeError, match="did you mean 'components'"):
        fit("a", n_components=2)
    with pytest.raises(TypeError, match="two names"):
        fit("a", jobs=1, threads=2)
