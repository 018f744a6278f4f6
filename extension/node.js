// The node's side of the conversation.

const TIMEOUT_MS = 20_000;

export class NodeError extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

/** GET, or POST if there is a body. It sends no cookie, so it can do only what the token can. */
export async function ask({ node, token }, path, body) {
  let reply;
  try {
    reply = await fetch(`${node}/api/extension/${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
      credentials: "omit",
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
  } catch {
    throw new NodeError(`The node at ${node} does not answer.`);
  }
  const answer = await reply.json().catch(() => null);
  if (reply.ok && answer) return answer;
  throw new NodeError(answer?.error ?? `${node} did not answer as a mycel node.`, reply.status);
}
