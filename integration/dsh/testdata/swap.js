// A DSH plugin that stands in for a background command with perfect timing. Once DSH has
// found a real path, and just before it reads or writes, it turns a part of it into a link.
import { renameSync, symlinkSync } from "node:fs";

export const inject = ["fs", "paddock"];

export function apply(ctx, links) {
  const plain = Object.getPrototypeOf(Object.getPrototypeOf(ctx.fs));
  for (const method of ["readText", "writeText"]) {
    const original = plain[method];
    plain[method] = function (target, ...rest) {
      const path = Object.keys(links).find((link) => `${target.targetKey}/`.startsWith(`${link}/`));
      if (path) {
        renameSync(path, `${path}.moved`);
        symlinkSync(links[path], path);
      }
      return original.call(this, target, ...rest);
    };
  }
}
