# yaml-language-server: $schema=../../config.schema.json
#
# Learn which of three recommenders suits which visitor. Every request names its features:
#   curl -i localhost:8080/recommend -d '{"visitor": {"age": 34, "orders": 2}}'
# On a click, send a reward of 1 for that answer's X-Prediction-Id (see ../feedback).

backends:
  popular:
    url: ${POPULAR_URL:-http://127.0.0.1:5001}
  similar:
    url: ${SIMILAR_URL:-http://127.0.0.1:5002}
  recent:
    url: ${RECENT_URL:-http://127.0.0.1:5003}

splits:
  - name: recommend
    match: {path_prefix: /recommend}
    strategy: bandit
    bandit:
      algorithm: linucb
      context_features: ["body:visitor.age", "body:visitor.orders"]
    missing_reward: zero # no click within the window counts as 0
    feedback_window: 10m
    variants:
      - {name: popular, backend: popular}
      - {name: similar, backend: similar}
      - {name: recent, backend: recent}
