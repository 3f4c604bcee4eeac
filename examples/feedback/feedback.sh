#!/bin/sh
# Asks a question through the gateway, then rewards the answer.
set -eu
gateway=${GATEWAY_URL:-http://127.0.0.1:8080}

headers=$(curl -fsS "$gateway/v1/chat/completions" -o /dev/null -D - \
  -H 'Content-Type: application/json' -H 'X-Entity-Id: user-42' \
  -d '{"model": "gpt-4.1", "messages": [{"role": "user", "content": "What is a turnout?"}]}')
id=$(printf '%s\n' "$headers" | tr -d '\r' | sed -n 's/^X-Prediction-Id: //p')

curl -fsS "$gateway/_gateway/feedback" -H 'Content-Type: application/json' \
  -d "{\"prediction_id\": \"$id\", \"reward\": 1}"
