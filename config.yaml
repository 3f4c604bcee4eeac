# Turnout's configuration. "gateway serve" runs it, and reloads it when it changes.
# Every key: https://github.com/turnout-gateway/turnout/blob/main/docs/configuration.md

listen: 127.0.0.1:8080    # clients use http://127.0.0.1:8080/v1 as their base URL
admin:
  listen: 127.0.0.1:9090  # the dashboard, the API and /metrics

backends:
  llm:
    url: ${LLM_URL:-https://api.openai.com/v1}  # or any OpenAI-compatible server
    protocol: openai
    api_key: ${OPENAI_API_KEY:-}                # with none here, the client's own key is passed on
    prices:                                     # USD per million tokens: use your provider's
      gpt-4.1: {input: 2, cached_input: 0.5, output: 8}
      gpt-4.1-mini: {input: 0.4, cached_input: 0.1, output: 1.6}

default_backend: llm      # takes what no split matches

splits:
  - name: chat
    match: {path_prefix: /v1/chat/completions}
    # sticky: true        # one variant per user, who is named by X-Entity-Id or the body's "user"
    fallback: true        # if the candidate fails, the control answers
    variants:
      - name: current     # the first variant is the control
        backend: llm
        weight: 90
      - name: concise
        backend: llm
        model: gpt-4.1-mini
        system_prompt: Answer in two sentences.
        weight: 10
