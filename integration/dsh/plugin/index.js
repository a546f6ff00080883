// Puts DeepSeek Harness under paddock. It only forwards: every decision is made by the paddock program.
/** @import { Config, Context } from "./types.js" */
import { gateCalls } from "./calls.js";
import { fenceFiles } from "./files.js";
import { Paddock } from "./paddock.js";
import { tellModel } from "./prompt.js";
import { confineCommands } from "./shell.js";
import { extendWeb } from "./web.js";

export const name = "paddock";
export const inject = ["agents", "approval", "dshHomePath", "fs", "launchEnvironment", "sandbox", "sandboxPolicy", "shell", "subprocess", "tools"];

/**
 * @param {Context} ctx
 * @param {Config} config
 */
export function apply(ctx, config) {
  const paddock = new Paddock(ctx, config);
  ctx.effect(() => () => paddock.close());
  gateCalls(ctx, paddock);
  confineCommands(ctx, paddock);
  fenceFiles(ctx, paddock);
  tellModel(ctx, paddock);
  ctx.inject(["webServer", "settings"], (web) => extendWeb(web, paddock));
  // The installer makes DSH's agent loop wait for this, so no agent runs while the hooks are off.
  ctx.provide("paddock", {});
}
