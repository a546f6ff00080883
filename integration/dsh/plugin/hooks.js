/** @import { Agent, Call, Context, Request } from "./types.js" */
import { AsyncLocalStorage } from "node:async_hooks";

/**
 * The tool call on whose behalf the code is running.
 * @type {AsyncLocalStorage<Call>}
 */
export const current = new AsyncLocalStorage();

/**
 * Replaces a method for as long as the plugin is loaded. If DSH has no such method,
 * it throws, and DSH does not start.
 * @param {Context} ctx
 * @param {any} owner
 * @param {string} name
 * @param {(this: any, original: (...args: any[]) => any, ...args: any[]) => unknown} replacement
 */
export function wrap(ctx, owner, name, replacement) {
  // The method is replaced in the class that defines it, which covers a preset's private instances too.
  let holder = owner;
  while (holder && !Object.hasOwn(holder, name)) holder = Object.getPrototypeOf(holder);
  const original = holder?.[name];
  if (typeof original !== "function") {
    throw new Error(`paddock: this version of DSH has no ${name}() to hook, so it cannot be confined; run \`paddock doctor\``);
  }
  ctx.effect(() => {
    holder[name] = function (/** @type {unknown[]} */ ...args) {
      return replacement.call(this, original.bind(this), ...args);
    };
    return () => void (holder[name] = original);
  });
}

/**
 * The workspace and mode of an agent's conversation, which no tool call can change.
 * @param {Context} ctx
 * @param {Agent} [agent]
 * @returns {Request}
 */
export function standing(ctx, agent) {
  const { mode, workspaceRoot } = current.exit(() => ctx.sandboxPolicy.resolve({ session: agent?.session }));
  return { workspace: workspaceRoot, mode, capped: true };
}
