# yaml-language-server: $schema=../../config.schema.json
#
# Replicas that share a Redis are one gateway. Set the variables below, start redis-server, then:
#   gateway serve -c config.yaml
#   gateway serve -c config.yaml --listen 127.0.0.1:8081 --admin-listen 127.0.0.1:9091
# An entity gets the same variant from both, and either takes its feedback.

store:
  redis: ${REDIS_URL:-redis://127.0.0.1:6379}

client_keys:
  - ${APP_KEY}
admin:
  tokens:
    - {name: operator, role: admin, token: "${ADMIN_TOKEN}"}
    - {name: monitoring, role: viewer, token: "${VIEWER_TOKEN}"}

backends:
  llm:
    url: ${LLM_URL:-https://api.openai.com/v1}
    protocol: openai
    api_key: ${OPENAI_API_KEY}
default_backend: llm

splits:
  - name: chat
    match: {path_prefix: /v1/chat/completions}
    sticky: true
    fallback: true
    variants:
      - {name: large, backend: llm, model: gpt-4.1, weight: 80}
      - {name: small, backend: llm, model: gpt-4.1-mini, weight: 20}
