# yaml-language-server: $schema=../../config.schema.json
#
# Roll out a new version of an MLflow model. Serve both versions:
#   mlflow models serve -m models:/churn/1 -p 5001
#   mlflow models serve -m models:/churn/2 -p 5002
# Send /invocations to port 8080 instead, and follow the rollout:
#   gateway canary watch churn

backends:
  churn-1:
    url: ${CURRENT_URL:-http://127.0.0.1:5001}
  churn-2:
    url: ${CANDIDATE_URL:-http://127.0.0.1:5002}

splits:
  - name: churn
    match: {path_prefix: /invocations}
    prediction: body:predictions.0 # compared with the labels that come as feedback
    fallback: true
    strategy: canary
    canary:
      stages: [5, 25, 50, 100]
      bake: 10m
      error_rate_delta: 0.01
      latency_p95_delta: 20%
    variants:
      - {name: v1, backend: churn-1}
      - {name: v2, backend: churn-2}
