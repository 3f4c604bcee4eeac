"""Plays the application: asks for predictions through the gateway, then reports the true digits.

Usage: python send.py [REQUESTS] [GATEWAY_URL]
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path
from urllib.request import Request, urlopen

requests = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
gateway = sys.argv[2] if len(sys.argv) > 2 else "http://127.0.0.1:8080"


def post(path, body):
    request = Request(gateway + path, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request) as response:
        response.read()
        return response.headers


images = json.loads(Path("build/unseen.json").read_text())
answered = Counter()
for i in random.choices(range(len(images["labels"])), k=requests):
    headers = post("/invocations", {"inputs": [images["inputs"][i]]})
    post("/_gateway/feedback", {"prediction_id": headers["X-Prediction-Id"], "label": images["labels"][i]})
    answered[headers["X-Variant"]] += 1
print("answered by:", dict(answered))
