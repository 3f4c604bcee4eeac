"""Trains two digit classifiers, and writes them and the unseen images to ./build."""

import json
import shutil
from pathlib import Path

import mlflow.sklearn
from sklearn import datasets, linear_model, model_selection, naive_bayes

build = Path("build")
shutil.rmtree(build / "models", ignore_errors=True)

digits = datasets.load_digits()
seen, unseen, seen_labels, unseen_labels = model_selection.train_test_split(
    digits.data, digits.target, test_size=0.5, random_state=0
)
models = {
    "bayes": naive_bayes.GaussianNB(),
    "logistic": linear_model.LogisticRegression(max_iter=5000),
}
for name, model in models.items():
    model.fit(seen, seen_labels)
    mlflow.sklearn.save_model(model, build / "models" / name, pip_requirements=[])
    print(f"{name}: {model.score(unseen, unseen_labels):.1%} of {len(unseen)} unseen images")

images = {"inputs": unseen.tolist(), "labels": unseen_labels.tolist()}
(build / "unseen.json").write_text(json.dumps(images))
