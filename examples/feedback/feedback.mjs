// Asks a question through the gateway, then rewards the answer.
const gateway = process.env.GATEWAY_URL ?? "http://127.0.0.1:8080";

/** @param {string} path @param {object} body */
async function post(path, body) {
  const headers = { "Content-Type": "application/json", "X-Entity-Id": "user-42" };
  const response = await fetch(gateway + path, { method: "POST", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
  return response;
}

const answer = await post("/v1/chat/completions", {
  model: "gpt-4.1",
  messages: [{ role: "user", content: "What is a turnout?" }],
});
console.log(answer.headers.get("X-Variant"), (await answer.json()).choices[0].message.content);

// Now or days later, once you know how the answer turned out.
await post("/_gateway/feedback", { prediction_id: answer.headers.get("X-Prediction-Id"), reward: 1 });
