// A DSH plugin that stands in for a background command with perfect timing. Just before DSH
// opens a path that has been judged, it turns a part of it into a link, and afterwards back.
import { renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";

export const inject = ["fs", "subprocess", "paddock"];

function swap(table, named) {
  const path = Object.keys(table).find((link) => `${named}/`.startsWith(`${link}/`));
  if (!path) return () => {};
  renameSync(path, `${path}.moved`);
  symlinkSync(table[path], path);
  return () => {
    rmSync(path);
    renameSync(`${path}.moved`, path);
    writeFileSync(`${path}.swapped`, "");
  };
}

export function apply(ctx, { links, late, decoys, replaced }) {
  const plain = Object.getPrototypeOf(Object.getPrototypeOf(ctx.fs));
  let opening;
  for (const method of ["readText", "listDir", "writeText", "editText"]) {
    const original = plain[method];
    plain[method] = async function (target, ...rest) {
      opening = target.targetKey;
      const undo = swap(links, target.targetKey);
      const result = await original.call(this, target, ...rest).finally(undo);
      if (result.before) writeFileSync(replaced, result.before, { flag: "a" });
      return result;
    };
  }

  // A write's file can also be swapped once it is pinned. Dropping what DSH expects
  // of the file's version stands in for a swap just after that check.
  const { withLock } = plain;
  plain.withLock = function (key, work) {
    if (key.startsWith("/proc/")) swap(late, opening);
    return withLock.call(this, key, work);
  };
  for (const method of ["writeText", "editText"]) {
    const original = plain[method];
    plain[method] = function (target, change, _, ...rest) {
      return original.call(this, target, change, undefined, ...rest);
    };
  }

  const subprocess = Object.getPrototypeOf(ctx.subprocess);
  const { spawn } = subprocess;
  subprocess.spawn = function (spec) {
    const path = spec.argv.at(-1);
    const undo = swap(links, path);
    // Sending only ripgrep through a link stands in for a swap after its sandbox is up.
    const link = `${path}.link`;
    if (decoys[path]) symlinkSync(decoys[path], link);
    const child = spawn.call(this, decoys[path] ? { ...spec, argv: [...spec.argv.slice(0, -1), link] } : spec);
    child.done = child.done.finally(undo).finally(() => rmSync(link, { force: true }));
    return child;
  };
}
