# The configuration that the Docker image and the Compose file start with.
# A container listens on every interface, so both ports need credentials.
listen: 0.0.0.0:8080
client_keys:
  - ${APP_KEY}
admin:
  listen: 0.0.0.0:9090
  tokens:
    - role: admin
      token: ${ADMIN_TOKEN}
store:
  path: /var/lib/turnout # unless GATEWAY_STORE_REDIS is set
log:
  format: json

backends:
  llm:
    url: ${LLM_URL:-https://api.openai.com/v1}
    protocol: openai
    api_key: ${OPENAI_API_KEY}
default_backend: llm

splits:
  - name: chat
    match: {path_prefix: /v1/chat/completions}
    variants:
      - {name: current, backend: llm, weight: 90}
      - {name: concise, backend: llm, weight: 10, system_prompt: Answer in two sentences.}
