# yaml-language-server: $schema=../../config.schema.json
#
# KServe names the model in the path. Clients keep calling the old one, and
# the candidate's path takes its place.

backends:
  churn-1:
    url: ${CURRENT_URL:-http://churn-predictor.default.svc.cluster.local}
  churn-2:
    url: ${CANDIDATE_URL:-http://churn-2-predictor.default.svc.cluster.local}

splits:
  - name: churn
    match: {path_prefix: "/v1/models/churn:predict"}
    prediction: body:predictions.0
    fallback: true
    strategy: canary
    variants:
      - {name: v1, backend: churn-1}
      - {name: v2, backend: churn-2, path: "/v1/models/churn-2:predict"}
