// Talks to the service. The secret is kept in this origin's storage, which a server on another port cannot read.

/** @import { Update } from "./types.d.ts" */

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Moves the secret out of the address bar. */
export function takeSecret() {
  if (!/^#\w+$/.test(location.hash)) return;
  localStorage.setItem("secret", location.hash.slice(1));
  history.replaceState(null, "", "/");
}

/**
 * @param {string} name
 * @param {RequestInit} init
 */
async function request(name, init) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("secret")}` };
  const response = await fetch(`/api/${name}`, { ...init, headers, credentials: "omit", redirect: "error" }).catch(() => {
    throw new Refusal(0, "the service cannot be reached");
  });
  if (!response.ok) throw new Refusal(response.status, (await response.json()).error);
  return response;
}

/**
 * @param {string} name
 * @param {object} body
 * @returns {Promise<any>}
 */
export async function call(name, body) {
  return (await request(name, { method: "POST", body: JSON.stringify(body) })).json();
}

/**
 * Yields what changes, until the connection ends.
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Update>}
 */
export async function* updates(signal) {
  const { body } = await request("events", { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield* lines.map((line) => JSON.parse(line));
  }
}
