# Two MLflow models behind an even split, and an experiment on their accuracy.
# docs/experiments.md walks through it.
backends:
  bayes: {url: "http://127.0.0.1:${BAYES_PORT:-5001}"}
  logistic: {url: "http://127.0.0.1:${LOGISTIC_PORT:-5002}"}

splits:
  - name: digits
    match: {path_prefix: /invocations}
    prediction: body:predictions.0
    variants:
      - {name: bayes, backend: bayes, weight: 50}
      - {name: logistic, backend: logistic, weight: 50}
    experiments:
      - name: logistic-regression
        hypothesis: Logistic regression reads more digits correctly than naive Bayes.
        primary_metric: accuracy
