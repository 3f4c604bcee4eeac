# The demo's gateway. Every backend is the built-in simulator: no real model is called.
# Bake times are seconds here, where a real rollout would take minutes.
store: {retention: 3h, max_size: 1GB}
budgets: {daily_usd: 200}
judge:
  backend: simulated-llm
  model: gpt-4.1-mini
  rubric: The answer must state the shop's policy correctly, and should not waste the customer's time.

backends:
  simulated-llm:
    url: SIMULATOR/v1
    protocol: openai
    prices:
      gpt-4.1: {input: 2, cached_input: 0.5, output: 8, max_output_tokens: 300}
      gpt-4.1-mini: {input: 0.4, cached_input: 0.1, output: 1.6, max_output_tokens: 300}
      gpt-4.1-nano: {input: 0.1, cached_input: 0.025, output: 0.4}
  simulated-models:
    url: SIMULATOR

splits:
  - name: fraud-score
    description: Scores card payments. Version 13 throws on some of them. (Simulated.)
    workspace: risk
    tags: [simulated, kserve]
    match: {path_prefix: "/v1/models/fraud:predict"}
    strategy: canary
    fallback: true
    canary: {stages: [10, 25, 50, 100], bake: 10s, min_requests: 50}
    variants:
      - {name: v12, backend: simulated-models, path: "/v1/models/fraud-v12:predict"}
      - {name: v13, backend: simulated-models, path: "/v1/models/fraud-v13:predict"}

  - name: search-ranker
    description: Orders search results. The distilled model is faster and as reliable. (Simulated.)
    workspace: discovery
    tags: [simulated, kserve]
    match: {path_prefix: "/v1/models/ranker:predict"}
    strategy: canary
    canary: {stages: [10, 25, 50, 100], bake: 5s, min_requests: 30, error_rate_delta: 0.02}
    variants:
      - {name: cross-encoder, backend: simulated-models, path: "/v1/models/cross-encoder:predict"}
      - {name: distilled, backend: simulated-models, path: "/v1/models/distilled:predict"}

  - name: order-assistant
    description: Answers questions about orders. The small model is fast, cheap and often wrong. (Simulated.)
    workspace: support
    tags: [simulated, llm]
    match: {path_prefix: /v1/chat/completions, model: order-assistant}
    strategy: canary
    judge: {sample: 0.5}
    canary: {stages: [20, 50, 100], bake: 30s, min_requests: 50, reward_delta: 0.05}
    variants:
      - {name: gpt-4.1, backend: simulated-llm, model: gpt-4.1, system_prompt: Answer from the shop's policy in two sentences.}
      - {name: gpt-4.1-nano, backend: simulated-llm, model: gpt-4.1-nano, system_prompt: Answer from the shop's policy in two sentences.}

  - name: recommendations
    description: Fills the "you may also like" shelf. A click is the reward. (Simulated.)
    workspace: discovery
    tags: [simulated, kserve]
    match: {path_prefix: "/v1/models/recommender:predict"}
    strategy: bandit
    bandit: {algorithm: thompson_sampling}
    variants:
      - {name: best-sellers, backend: simulated-models, path: "/v1/models/best-sellers:predict"}
      - {name: bought-together, backend: simulated-models, path: "/v1/models/bought-together:predict"}
      - {name: two-tower, backend: simulated-models, path: "/v1/models/two-tower:predict"}

  - name: email-replies
    description: Drafts replies to customers' emails. An agent proposes changes to it. (Simulated.)
    workspace: support
    tags: [simulated, llm]
    match: {path_prefix: /v1/chat/completions, model: email-replies}
    variants:
      - {name: current, backend: simulated-llm, model: gpt-4.1, system_prompt: Reply from the shop's policy in two sentences.}

  - name: support-chat
    description: The help widget. Customers rate each answer with a thumb. (Simulated.)
    workspace: support
    tags: [simulated, llm]
    match: {path_prefix: /v1/chat/completions}
    sticky: true
    strategy: weighted
    record_bodies: true
    variants:
      - name: current
        backend: simulated-llm
        model: gpt-4.1
        system_prompt: You are a warm and thorough support agent. Greet the customer and offer more help.
        weight: 50
      - name: concise
        backend: simulated-llm
        model: gpt-4.1
        system_prompt: You are a support agent. Answer in two sentences.
        weight: 50
    experiments:
      - name: concise-prompt
        hypothesis: Shorter answers cost less and get more thumbs up.
        primary_metric: reward
        min_sample_per_variant: 600

  - name: ticket-triage
    description: Sends tickets to the right team. The new classifier runs in the shadow. (Simulated.)
    workspace: support
    tags: [simulated, kserve]
    match: {path_prefix: "/v1/models/triage:predict"}
    prediction: body:predictions.0
    variants:
      - {name: keywords, backend: simulated-models, path: "/v1/models/keywords:predict"}
      - {name: embeddings, backend: simulated-models, path: "/v1/models/embeddings:predict", shadow: 0.5}
