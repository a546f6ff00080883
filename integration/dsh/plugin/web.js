/** @import { Context } from "./types.js" */
/** @import { Paddock } from "./paddock.js" */
/** @import { Socket } from "node:net" */
// @ts-expect-error DSH provides the package
import schema from "@deepseek-ai/schemastery";
import { wrap } from "./hooks.js";

/**
 * Adds the settings card to DSH's web page, and closes that page to confined commands.
 * @param {Context} ctx
 * @param {Paddock} paddock
 */
export function extendWeb(ctx, paddock) {
  keepCommandsOut(ctx, paddock);
  // DSH shows a card only for a registered section. This one has no settings.
  ctx.settings.register("paddock", schema.object({}));
  ctx.effect(() =>
    ctx.webServer.register({
      kind: "exact",
      path: "/paddock/page",
      async handler(_, response) {
        // Only the address is passed on. The link's secret would let its reader edit the policy.
        const { address } = await paddock.command(["ui", "--json"]);
        response.writeHead(200, { "Content-Type": "application/json", "Cache-Control": "no-store" }).end(JSON.stringify({ address }));
      },
    }),
  );
}

/**
 * DSH's web API has no login and commands can reach loopback, so one could otherwise
 * approve its own ask, or start a conversation with full access.
 * @param {Context} ctx
 * @param {Paddock} paddock
 */
function keepCommandsOut(ctx, paddock) {
  /** @type {WeakMap<Socket, Promise<string | undefined>>} */
  const refusals = new WeakMap();

  /** @param {Socket} socket */
  async function refusalOf(socket) {
    socket.on("error", () => socket.destroy());
    const ends = [`${socket.remoteAddress}:${socket.remotePort}`, `${socket.localAddress}:${socket.localPort}`];
    const peer = await paddock.command(["peer", ...ends]);
    if (peer.confined === false) return undefined;
    return peer.confined ? "paddock: a confined command may not use DSH's web page." : `paddock cannot tell who is calling: ${peer.error}`;
  }

  const { server } = ctx.webServer;
  // Without a method of its own, every event emitter's would be replaced.
  if (!Object.hasOwn(server, "emit")) server.emit = server.emit.bind(server);
  wrap(ctx, server, "emit", (emit, event, request, ...rest) => {
    if (event !== "request" && event !== "upgrade") return emit(event, request, ...rest);
    if (!refusals.has(request.socket)) refusals.set(request.socket, refusalOf(request.socket));
    void refusals.get(request.socket)?.then((refusal) => {
      if (!refusal) return emit(event, request, ...rest);
      if (event === "upgrade") return request.socket.destroy();
      return rest[0].writeHead(403, { "Content-Type": "text/plain; charset=utf-8", Connection: "close" }).end(`${refusal}\n`);
    });
    return true;
  });
}
