"""scikit-learn's models, as skl2onnx exports them by default."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from skl2onnx import convert_sklearn, to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

Case = tuple[str, Any, dict[str, Any]]
ROWS = 400


def classifiers() -> dict[str, Any]:
    return {
        "tree": DecisionTreeClassifier(),
        "forest": ensemble.RandomForestClassifier(21),
        "boosting": ensemble.GradientBoostingClassifier(n_estimators=10),
        "adaboost": ensemble.AdaBoostClassifier(n_estimators=4),
        "logistic": make_pipeline(preprocessing.StandardScaler(), PCA(4), linear_model.LogisticRegression()),
        "linear_svc": svm.LinearSVC(),
        "sgd": make_pipeline(preprocessing.MinMaxScaler(), preprocessing.Normalizer(), linear_model.SGDClassifier()),
        "svc": svm.SVC(),
        "svc_poly": svm.SVC(kernel="poly"),
        "svc_probabilities": svm.SVC(probability=True),
        "bayes": make_pipeline(preprocessing.Binarizer(), GaussianNB()),
        "neighbours": KNeighborsClassifier(),
        "network": MLPClassifier((8,), max_iter=20),
    }


def regressors() -> dict[str, Any]:
    return {
        "forest": ensemble.ExtraTreesRegressor(20),
        "boosting": ensemble.GradientBoostingRegressor(n_estimators=10),
        "ridge": make_pipeline(preprocessing.RobustScaler(), preprocessing.PolynomialFeatures(), linear_model.Ridge()),
        "svr": svm.SVR(kernel="sigmoid"),
        "one_class": svm.OneClassSVM(),
        "bins": make_pipeline(preprocessing.KBinsDiscretizer(3, encode="onehot-dense"), linear_model.Ridge()),
    }


def pipelines(rng: np.random.Generator) -> Iterator[Case]:
    x = rng.normal(size=(2 * ROWS, 6)).astype(np.float32)
    target = x[:ROWS, 0] + x[:ROWS, 1] * x[:ROWS, 2] + rng.normal(size=ROWS) / 4
    names = np.array(["low", "middle", "high", "very high"])[np.digitize(target, [-1, 0, 1])]

    def exported(name: str, model: Any, rows: Any, y: Any) -> Case:
        return name, to_onnx(model.fit(rows[:ROWS], y), rows[:1]), {"X": rows[ROWS:]}

    for labels, y in {"binary": (target > 0) * 5 + 2, "named": names}.items():
        for name, model in classifiers().items():
            yield exported(f"{labels}_{name}", model, x, y)
    for name, model in regressors().items():
        yield exported(f"regress_{name}", model, x, target)
    yield exported("two_targets", ensemble.RandomForestRegressor(5), x, np.stack([target, target**2], 1))
    holed = np.where(rng.random(x.shape) < 0.1, np.float32("nan"), x)
    yield exported("missing_forest", ensemble.RandomForestClassifier(11), holed, names)
    yield exported("missing_imputed", make_pipeline(SimpleImputer(), linear_model.Ridge()), holed, target)

    words = rng.choice(["red", "green", "blue", "Grün", "teal"], size=(2 * ROWS, 3))
    encoders = {
        "one_hot": preprocessing.OneHotEncoder(handle_unknown="ignore"),
        "ordinal": preprocessing.OrdinalEncoder(),
    }
    for name, encoder in encoders.items():
        columns = ColumnTransformer([("numbers", preprocessing.StandardScaler(), [0, 1]), ("words", encoder, [2, 3])])
        table = np.concatenate([x[:, :2].astype(object), words[:, :2]], 1)
        model = make_pipeline(columns, linear_model.LogisticRegression()).fit(table[:ROWS], names)
        types = [("numbers", FloatTensorType([None, 2])), ("words", StringTensorType([None, 2]))]
        yield name, convert_sklearn(model, initial_types=types), {"numbers": x[ROWS:, :2], "words": words[ROWS:, :2]}
    texts = np.array([" ".join(row[: 1 + i % 3]) + "!" for i, row in enumerate(words)])
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), linear_model.LogisticRegression())
    model.fit(texts[:ROWS], names)
    options = {TfidfVectorizer: {"locale": "C.UTF-8"}}
    graph = convert_sklearn(model, initial_types=[("X", StringTensorType([None, 1]))], options=options)
    yield "text", graph, {"X": texts[ROWS:, None]}
