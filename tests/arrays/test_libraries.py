"""Other libraries' Array API code on our tensors, against the same code on NumPy's arrays."""

import numpy as np
import pytest

import gles_backend as gb
from tests.support import run_python, sample

pytestmark = pytest.mark.slow


def require_same(programs):
    """Each takes a matrix and a vector of labels. Its results have to stay on the device."""
    x, labels = np.abs(sample((12, 4))), np.int32([0, 1, 2, 1] * 3)
    for name, program in programs.items():
        found, expected = program(gb.asarray(x), gb.asarray(labels)), program(x, labels)
        assert isinstance(found, gb.Tensor | float), name
        np.testing.assert_allclose(found, expected, rtol=2e-4, atol=2e-5, err_msg=name)


def test_einops():
    from einops import array_api as einops

    require_same(
        {
            "rearrange": lambda x, _: einops.rearrange(x, "(a b) c -> c (b a)", a=3),
            "reduce": lambda x, _: einops.reduce(x, "(a b) c -> a c", "max", a=3),
            "repeat": lambda x, _: einops.repeat(x, "a b -> a (b n) m", n=2, m=3),
            "pack": lambda x, y: einops.pack([x, x[:, 0]], "a *")[0],
            "unpack": lambda x, _: einops.unpack(x, [(3,), ()], "a *")[1],
        }
    )


def test_array_api_extra():
    import array_api_extra as extra

    require_same(
        {
            "at": lambda x, _: extra.at(x, x > 2).set(0.0, copy=True),
            "apply_where": lambda x, _: extra.apply_where(x > 2, x, lambda a: a * a, fill_value=0),
            "atleast_nd": lambda x, _: extra.atleast_nd(x, ndim=4),
            "create_diagonal": lambda x, _: extra.create_diagonal(x[0], offset=1),
            "isclose": lambda x, _: extra.isclose(x, x[0], atol=1),
            "kron": lambda x, _: extra.kron(x, x[:2]),
            "nan_to_num": lambda x, _: extra.nan_to_num(x * np.nan),
            "nunique": lambda _, y: extra.nunique(y),
            "one_hot": lambda _, y: extra.one_hot(y, 3),
            "pad": lambda x, _: extra.pad(x, 2),
            "partition": lambda x, _: extra.partition(x, 2)[:, 2],
            "setdiff1d": lambda _, y: extra.setdiff1d(y, y[:1]),
            "sinc": lambda x, _: extra.sinc(x),
        }
    )
    with pytest.raises(gb.ArgumentError, match="no float64"):
        extra.cov(gb.ones((2, 3)))


def scipy_programs():
    from scipy import integrate, special, stats
    from scipy.cluster import vq

    return {
        "logsumexp": lambda x, _: special.logsumexp(x, axis=1),
        "softmax": lambda x, _: special.softmax(x, axis=1),
        "log_softmax": lambda x, _: special.log_softmax(x, axis=1),
        "trapezoid": lambda x, _: integrate.trapezoid(x, axis=0),
        "cumulative_trapezoid": lambda x, _: integrate.cumulative_trapezoid(x, axis=0),
        "whiten": lambda x, _: vq.whiten(x),
        **{
            name: lambda x, _, name=name: getattr(stats, name)(x, axis=0)
            for name in "gmean hmean kurtosis sem skew variation zscore".split()
        },
    }


def scikit_learn_programs():
    import sklearn
    from sklearn import metrics, preprocessing
    from sklearn.metrics import pairwise

    sklearn.set_config(array_api_dispatch=True)
    return {
        **{
            name: lambda x, _, name=name: getattr(preprocessing, name)().fit_transform(x)
            for name in "Binarizer MaxAbsScaler MinMaxScaler Normalizer StandardScaler".split()
        },
        **{
            name: lambda x, _, name=name: getattr(pairwise, name)(x, x[:5] + 1)
            for name in "cosine_similarity linear_kernel polynomial_kernel rbf_kernel".split()
        },
        **{
            name: lambda x, _, name=name: getattr(metrics, name)(x[:, 0], x[:, 1])
            for name in "mean_absolute_error mean_squared_error r2_score".split()
        },
        "accuracy_score": lambda _, y: metrics.accuracy_score(y, y[::-1]),
    }


@pytest.mark.parametrize("programs", ["scipy_programs", "scikit_learn_programs"])
def test_in_a_process_that_turns_the_standard_on(programs):
    code = f"from tests.arrays.test_libraries import *; require_same({programs}())"
    result = run_python(code, timeout=600, SCIPY_ARRAY_API="1")
    assert not result.returncode, result.stderr
