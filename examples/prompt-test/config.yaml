# yaml-language-server: $schema=../../config.schema.json
#
# Is the new prompt better? Set OPENAI_API_KEY, and compare the two offline first:
#   gateway compare -c config.yaml --split email --scenarios scenarios.jsonl
# Then serve both. The client sends only the template's values:
#   curl -i localhost:8080/v1/chat/completions -H 'X-Entity-Id: user-42' \
#     -d '{"messages": [], "variables": {"input": "Move the meeting to Friday"}}'

backends:
  llm:
    url: ${LLM_URL:-https://api.openai.com/v1}
    protocol: openai
    api_key: ${OPENAI_API_KEY}
    prices: # USD per million tokens: use your provider's
      gpt-4.1: {input: 2, cached_input: 0.5, output: 8}
      gpt-4.1-mini: {input: 0.4, cached_input: 0.1, output: 1.6}

judge:
  backend: llm
  model: gpt-4.1
  rubric: The email is polite and brief, and makes clear what the reader should do.
budgets: {daily_usd: 2}

templates:
  - {name: email_writer, version: 1.0.0, text: "Write an email about this: {input}"}
  - {name: email_writer, version: 2.0.0, file: prompts/email-2.txt}

splits:
  - name: email
    match: {path_prefix: /v1/chat/completions}
    sticky: true
    judge: {sample: 0.2} # the judge's score of one answer in five is its reward
    variants:
      - {name: plain, backend: llm, model: gpt-4.1-mini, template: email_writer@1.0.0}
      - {name: structured, backend: llm, model: gpt-4.1-mini, template: email_writer@2.0.0}
    experiments:
      - name: structure-helps
        hypothesis: Asking for the request first makes emails clearer.
        primary_metric: reward
