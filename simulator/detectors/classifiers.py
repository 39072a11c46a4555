"""Classifiers: a learned score of the features, above 0 on the busy side of its own boundary."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Bool, Real, Weights
from simulator.core.devices import CPU
from simulator.core.models import model
from simulator.core.own import learned
from simulator.core.randomness import Streams, seed_from, seeded_numpy
from simulator.core.validation import Count, Number, Positive

_SCORING_METHODS = ("decision_function", "predict_proba", "predict")


class Classifier:
    """The base of a classifier. Define `fit` and `score`.

    Fitting gives plain arrays, so that a model saves, loads and scores without pickle. So
    `fit` must return all that it learns, and keep nothing on `self`.
    """

    most_trials: ClassVar[int] = 20_000
    """Busy trials beyond which fitting only gets slower."""
    wants_compression: ClassVar[bool] = True
    """Whether it gets 2·arsinh(z/4) of each feature z, so that strong signals do not dominate."""
    knows: ClassVar[str] = "training"
    """What it must be given, for the leaderboard."""
    any_users: bool = False
    """Whether one fit serves any number of features, of which each user gives one."""

    def shaped(self, features: Real) -> Real:
        """Features (trials, ...) as `fit` and `score` get them: by default, (trials, features)."""
        return features.reshape(len(features), -1)

    def doubt(self, weights: Weights) -> str | None:
        """What to warn of, if fitting went badly."""
        return None

    def fit(self, features: Real, busy: Bool, rng: Generator, device: str) -> Weights:
        """Learn from features (trials, features) and labels (trials,). Returns a dict of arrays."""
        raise NotImplementedError

    def score(self, weights: Weights, features: Real) -> Real:
        """One score for each trial, (trials,)."""
        raise NotImplementedError

    def scorer(self, weights: Weights) -> Callable[[Real], Real]:
        """`score` with these weights, for a classifier that must first be built from them."""
        return partial(self.score, weights)

    def probe(self, features: Real) -> Any:
        """Refuse now what fitting would get wrong. What it returns joins its key.

        The first third of the trials is idle.
        """
        busy = np.arange(len(features)) >= len(features) // 3
        weights = learned("classifier", self, "fit", features, busy, Streams(0).rng("probe"), CPU)
        return np.asarray(self.scorer(weights)(features))

    def require_boundary(self, weights: Weights) -> None:
        """Refuse `own_boundary` if its own verdict does not change at the score 0."""


@model(tag="detectors.Average")
class Average(Classifier):
    """Learns nothing: the score is the mean of the features."""

    most_trials: ClassVar[int] = 2000

    def fit(self, features: Real, busy: Bool, rng: Generator, device: str) -> Weights:
        return {}

    def score(self, weights: Weights, features: Real) -> Real:
        return features.mean(axis=1)


@model(tag="detectors.AdaBoost")
class AdaBoost(Classifier):
    """scikit-learn's AdaBoost on decision trees. The score is the trees' weighted vote, −1 to 1.

    Args:
        trees: How many trees.
        depth: The depth of each.
        learning_rate: How far each tree moves the weights of the training trials.
    """

    trees: Count = 60
    depth: Count = 2
    learning_rate: Positive = 0.5
    most_trials: ClassVar[int] = 5000

    def fit(self, features: Real, busy: Bool, rng: Generator, device: str) -> Weights:
        from sklearn.ensemble import AdaBoostClassifier
        from sklearn.tree import DecisionTreeClassifier

        boosted = AdaBoostClassifier(
            DecisionTreeClassifier(max_depth=self.depth),
            n_estimators=self.trees,
            learning_rate=self.learning_rate,
            random_state=seed_from(rng),
        )
        return self.export(boosted.fit(features, busy))

    @staticmethod
    def export(boosted: Any) -> Weights:
        """All trees' nodes in one table, in which a leaf is its own child."""
        trees = [estimator.tree_ for estimator in boosted.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.column_stack([t.children_left, t.children_right]) for t in trees])
        own = np.arange(len(children))[:, None]
        says_busy = np.concatenate([tree.value[:, 0].argmax(axis=1) for tree in trees])
        say = boosted.estimator_weights_[: len(trees)] / boosted.estimator_weights_.sum()
        return {
            "roots": roots,
            "children": np.where(children < 0, own, children + np.repeat(roots, sizes)[:, None]),
            "feature": np.concatenate([np.maximum(tree.feature, 0) for tree in trees]),
            "split": np.concatenate([tree.threshold for tree in trees]),
            "vote": (2 * says_busy - 1) * np.repeat(say, sizes),
        }

    def score(self, weights: Weights, features: Real) -> Real:
        nodes = weights["roots"]
        rows = np.arange(len(features))[:, None]
        features = features.astype(np.float32)  # as scikit-learn's trees compare them
        for _ in range(self.depth):
            goes_right = features[rows, weights["feature"][nodes]] > weights["split"][nodes]
            nodes = weights["children"].reshape(-1)[2 * nodes + goes_right]
        return weights["vote"][nodes].sum(axis=1)


@model(tag="detectors.SVM")
class SVM(Classifier):
    """scikit-learn's support vector machine, with a Gaussian kernel.

    Args:
        c: The penalty on a trial within the margin.
    """

    c: Positive = 1
    most_trials: ClassVar[int] = 2000

    def fit(self, features: Real, busy: Bool, rng: Generator, device: str) -> Weights:
        from sklearn.svm import SVC

        gamma = 1 / (features.shape[1] * max(features.var(), 1e-12))
        machine = SVC(C=self.c, gamma=gamma).fit(features, busy)
        return {
            "vectors": machine.support_vectors_,
            "coefficients": machine.dual_coef_[0],
            "intercept": machine.intercept_,
            "gamma": np.array(gamma),
        }

    def score(self, weights: Weights, features: Real) -> Real:
        pieces = np.array_split(features, 1 + len(features) // 128)
        distances = (_squared_distances(piece, weights["vectors"]) for piece in pieces)
        sums = [np.exp(-weights["gamma"] * d) @ weights["coefficients"] for d in distances]
        return np.concatenate(sums) + weights["intercept"]


@model(tag="detectors.KMeans")
class KMeans(Classifier):
    """Two clusters, found without labels. The one further from the noise is the busy one."""

    wants_compression: ClassVar[bool] = False
    knows: ClassVar[str] = "unlabelled trials"

    def memberships(self, squared_distances: Real) -> Real:
        """The weight of each point in each cluster's center, (points, 2)."""
        return np.eye(2)[squared_distances.argmin(axis=1)]

    def fit(self, features: Real, busy: Bool, rng: Generator, device: str) -> Weights:
        direction = features.mean(axis=0)  # from the noise, which standardising has put at 0
        signs = np.where(direction < 0, -1, 1)
        centers = np.quantile(features * signs, [0.1, 0.9], axis=0) * signs
        for _ in range(200):
            shares = self.memberships(_squared_distances(features, centers)) + 1e-12
            before = centers
            centers = shares.T @ features / shares.sum(axis=0)[:, None]
            if np.allclose(before, centers):
                break
        return {"centers": centers[np.argsort(centers @ direction)]}

    def score(self, weights: Weights, features: Real) -> Real:
        idle, busy = weights["centers"]
        return (features - (idle + busy) / 2) @ (busy - idle)


@model(tag="detectors.FuzzyCMeans")
class FuzzyCMeans(KMeans):
    """As `KMeans`, but each point belongs to both clusters by degrees.

    Args:
        fuzziness: The exponent m of the memberships, at least 1.1. Near 1 it is k-means.
    """

    fuzziness: Number = 2

    def __post_init__(self) -> None:
        if self.fuzziness < 1.1:
            raise ValueError(f"fuzziness: must be at least 1.1, not {self.fuzziness:g}")

    def memberships(self, squared_distances: Real) -> Real:
        nearness = (squared_distances + 1e-12) ** (-1 / (self.fuzziness - 1))
        return (nearness / nearness.sum(axis=1, keepdims=True)) ** self.fuzziness


@model(tag="detectors.Scikit")
class Scikit(Classifier):
    """Any scikit-learn classifier. A copy is fitted, with all its chance drawn from the seed.

    There is no safe way to store an arbitrary estimator, so its training set is stored instead.

    Args:
        estimator: The classifier, or a pipeline or a search that ends in one.
    """

    estimator: Any
    most_trials: ClassVar[int] = 4000

    def fit(self, features: Real, busy: Bool, rng: Generator, device: str) -> Weights:
        return {"features": features, "busy": busy, "seed": np.array(seed_from(rng))}

    def probe(self, features: Real) -> None:
        from sklearn.utils import get_tags

        has_tags = hasattr(self.estimator, "__sklearn_tags__")
        kind = get_tags(self.estimator).estimator_type if has_tags else None
        can_score = any(hasattr(self.estimator, method) for method in _SCORING_METHODS)
        if not can_score:
            raise ValueError(
                f"classifier: {type(self.estimator).__name__} is not a classifier: it has none of "
                f"{', '.join(_SCORING_METHODS)}, and is no detectors.classifiers.Classifier"
            )
        if kind not in ("classifier", "regressor", None):
            raise ValueError(
                f"classifier: {type(self.estimator).__name__} is not a classifier: it learns "
                "nothing from the labels, so its scores need not rise when the channel is busy. "
                'To cluster, use "k-means" or "fcm"'
            )

    def require_boundary(self, weights: Weights) -> None:
        estimator = self._fitted(weights)
        features = weights["features"]
        if not hasattr(estimator, "predict"):
            return
        differs = (estimator.predict(features) > 0.5) != (_scikit_score(estimator, features) > 0)
        if differs.mean() > 0.001:
            raise ValueError(
                f"own_boundary: {type(estimator).__name__} predicts at another threshold than "
                "that of its scores. Hold pfa or pd instead"
            )

    def scorer(self, weights: Weights) -> Callable[[Real], Real]:
        return partial(_scikit_score, self._fitted(weights))

    def _fitted(self, weights: Weights) -> Any:
        from sklearn.base import clone

        estimator = clone(self.estimator, safe=False)
        parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
        unset = [
            name
            for name, value in parameters.items()
            if name.endswith("random_state") and value is None
        ]
        if unset:
            estimator.set_params(**dict.fromkeys(unset, int(weights["seed"])))
        # Splitters and searches draw from NumPy's global generator.
        with seeded_numpy(int(weights["seed"])):
            estimator.fit(weights["features"], weights["busy"].astype(int))
        return estimator


def _scikit_score(estimator: Any, features: Real) -> Real:
    if hasattr(estimator, "decision_function"):
        return estimator.decision_function(features)
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(features)[:, 1] - 0.5
    return estimator.predict(features) - 0.5


def _squared_distances(points: Real, centers: Real) -> Real:
    lengths = (points**2).sum(axis=1)[:, None] + (centers**2).sum(axis=1)
    return np.maximum(lengths - 2 * points @ centers.T, 0)
