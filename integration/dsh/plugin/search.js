/** @import { Args, Call, Execution, Result } from "./types.js" */
/** @import { Paddock } from "./paddock.js" */
import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import { current } from "./hooks.js";

const searches = new Set(["grep", "glob"]);

/**
 * Starts a program. The ripgrep behind grep and glob gets a sandbox, but not on Windows,
 * whose labels bind every sandbox at once and so cannot open a file to one search.
 * @param {Paddock} paddock
 * @param {(spec: {argv: string[]}) => any} spawn
 * @param {{argv: string[]}} spec
 */
export function spawnSearch(paddock, spawn, spec) {
  const request = current.getStore()?.request;
  if (!request || !searches.has(request.tool) || process.platform !== "linux") return spawn(spec);
  const [ripgrep, ...flags] = spec.argv;
  const start = String(request.args.path ?? request.workspace);
  const argv = [...paddock.argv, "search", "--workspace", request.workspace, "--", request.tool, start, ripgrep, "--no-messages", ...flags];
  const child = spawn({ ...spec, argv });
  // With status 2 and no message, ripgrep has only passed over files that it cannot open, such as fenced ones.
  const silent = () => !/^rg: /m.test(child.collected.stderr.readFrom(0).text);
  child.done = child.done.then((/** @type {{exitCode: number}} */ end) => (end.exitCode === 2 && silent() ? { ...end, exitCode: 0 } : end));
  return child;
}

/**
 * Gives a search the real path to start from. DSH collapses the ".." in its results'
 * paths, so after a link they would name other files than were searched.
 * @param {Execution} exec
 * @param {string} workspace
 * @returns {Promise<Args>}
 */
export async function searchArguments({ name, arguments: args }, workspace) {
  if (!searches.has(name) || typeof args?.path !== "string" || args.path.trim() === "") return args;
  const path = resolve(workspace, args.path);
  return Object.freeze({ ...args, path: await realpath(path).catch(() => path) });
}

/**
 * Removes fenced files from a search's result, before DSH shows it or saves it to a file.
 * @param {Paddock} paddock
 * @param {Call} call
 * @param {Result} result
 * @returns {Promise<Result>}
 */
export async function filterResults(paddock, { request }, result) {
  if (!searches.has(request.tool) || result.isError) return result;
  const field = request.tool === "grep" ? "matches" : "paths";
  const found = result.value[field];
  if (!found) throw new Error("paddock cannot filter this search's results; run `paddock doctor`");
  const kept = await paddock.keep(request, found.map((item) => (typeof item === "string" ? item : item.path)));
  return kept.includes(false) ? { ...result, value: { ...result.value, [field]: found.filter((_, i) => kept[i]) } } : result;
}
