"""Asks a question through the gateway, then rewards the answer."""

import json
import os
from urllib.request import Request, urlopen

GATEWAY = os.environ.get("GATEWAY_URL", "http://127.0.0.1:8080")


def post(path, body):
    headers = {"Content-Type": "application/json", "X-Entity-Id": "user-42"}
    return urlopen(Request(GATEWAY + path, json.dumps(body).encode(), headers))


question = {"model": "gpt-4.1", "messages": [{"role": "user", "content": "What is a turnout?"}]}
with post("/v1/chat/completions", question) as answer:
    print(answer.headers["X-Variant"], json.load(answer)["choices"][0]["message"]["content"])
    prediction_id = answer.headers["X-Prediction-Id"]

# Now or days later, once you know how the answer turned out.
post("/_gateway/feedback", {"prediction_id": prediction_id, "reward": 1}).close()
