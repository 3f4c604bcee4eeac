store: {path: data, retention: 36500d}
webhooks: [{url: "${WEBHOOK}"}]
budgets: {grace_period: 1ms, proposal_duration: 36500d}
judge: {backend: llm, model: judge}
backends:
  model: {url: "http://127.0.0.1:34343"}
  llm:
    url: "http://127.0.0.1:34343"
    protocol: openai
    prices:
      good: {input: 1, cached_input: 0.5, output: 100, max_output_tokens: 10}
      poor: {input: 1, output: 10, max_output_tokens: 10}
      judge: {input: 1, output: 10}
splits:
  - name: shop
    match: {path_prefix: /shop}
    sticky: true
    sticky_ttl: 36500d
    record_bodies: true
    fallback: true
    prediction: body:answer
    confidence: body:confidence
    variants: [{name: old, backend: model, weight: 50}, {name: new, backend: model, path: /new, weight: 50}]
    experiments: [{name: declared, primary_metric: reward}]
  - name: rollout
    match: {path_prefix: /rollout}
    canary: {stages: [50, 100], bake: 36500d, min_requests: 1000}
    variants: [{name: old, backend: model}, {name: new, backend: model, path: /new}]
  - name: undone
    match: {path_prefix: /undone}
    canary: {stages: [50, 100]}
    variants: [{name: old, backend: model}, {name: new, backend: model, path: /new}]
  - name: learner
    match: {path_prefix: /learner}
    bandit: {algorithm: linucb, context_features: ["body:x"]}
    variants: [{name: old, backend: model}, {name: new, backend: model, path: /new}]
  - name: judged
    match: {path_prefix: /v1, model: judged}
    judge: {sample: 1}
    variants: [{name: live, backend: llm, model: good}, {name: copy, backend: llm, model: poor, shadow: 1}]
  - name: chat
    match: {path_prefix: /v1}
    variants: [{name: only, backend: llm, model: good}]
