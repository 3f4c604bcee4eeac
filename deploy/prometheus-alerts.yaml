# Prometheus alert rules for Turnout. Add this file to rule_files.
groups:
  - name: turnout-gateway
    rules:
      - alert: TurnoutStoreAway
        expr: turnout_store_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store"
          description: Traffic is served and its records are buffered. Feedback and admin changes get a 503.

      - alert: TurnoutDroppingRecords
        expr: increase(turnout_records_dropped_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is losing predictions"
          description: The buffer for the store is full. Bring the store back, or give it room.

      - alert: TurnoutReloadRefused
        expr: turnout_config_reload_success == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its configuration file"
          description: It runs on the last good file, and would not start on this one. Run gateway check.

      - alert: TurnoutRetentionCapped
        expr: turnout_retention_capped == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Predictions are kept for less time than configured
          description: Feedback on those that are gone gets a 410. Raise store.max_size or lower store.retention.

      - alert: TurnoutBudgetSpent
        expr: max by (job) (turnout_budget_exhausted) == 1
        for: 5m
        labels: {severity: info}
        annotations:
          summary: The daily budget is spent
          description: Shadows, judges, comparisons and proposals wait for midnight UTC. Live traffic goes on.

  - name: turnout-traffic
    rules:
      - alert: TurnoutVariantFailing
        expr: |
          sum by (job, split, variant, backend) (rate(turnout_requests_total{outcome="error"}[5m]))
            / sum by (job, split, variant, backend) (rate(turnout_requests_total[5m])) > 0.05
          and sum by (job, split, variant, backend) (increase(turnout_requests_total[5m])) >= 100
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.backend }} fail ({{ $labels.split }} {{ $labels.variant }})"
          description: turnout_errors_total says how they fail.

      - alert: TurnoutRefusingRequests
        expr: sum by (job, code) (rate(turnout_refusals_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The gateway keeps refusing requests: {{ $labels.code }}"
          description: These requests reached no backend. Their clients were told why.

      - alert: TurnoutCanaryRolledBack
        expr: |
          max by (job, split) (turnout_canary_state{state="rolled_back"}) == 1
          unless max by (job, split) (turnout_canary_state{state="rolled_back"} offset 1h) == 1
        labels: {severity: warning}
        annotations:
          summary: "The canary of {{ $labels.split }} was rolled back"
          description: "The control has all of the traffic. See why with: gateway splits events {{ $labels.split }}"

      - alert: TurnoutCanaryHeld
        expr: |
          max by (job, split) (turnout_canary_state{state="progressing"}) == 1
          and max by (job, split) (changes(turnout_canary_percentage[6h])) == 0
          and max by (job, split) (turnout_canary_percentage offset 6h) > 0
        labels: {severity: info}
        annotations:
          summary: "The canary of {{ $labels.split }} has not moved for six hours"
          description: Its last check says what it lacks. One that has settled at a final stage below 100% needs nothing.
