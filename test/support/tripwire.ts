import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createSecureServer } from "node:http2";
import { request } from "node:https";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import type { ControlPlane } from "../../hack/fleet/control-plane.ts";
import { readKubeconfig, writeKubeconfig } from "../../hack/fleet/kubeconfig.ts";

/** A proxy in front of one of the fleet's API servers, which acts between a request's effect and its answer. */
export async function startTripwire(plane: ControlPlane, member: string) {
  const { directory } = plane.supervisor;
  const access = readKubeconfig(plane.member(member).kubeconfig);
  const [cert, key] = ["crt", "key"].map((type) => readFileSync(directory.state(`${member}-server.${type}`)));
  let wire: { pattern: RegExp; trip: () => void } | undefined;

  const server = createSecureServer({ cert, key, allowHTTP1: true }, (asked, answer) => {
    const { method, url } = asked;
    const headers = Object.fromEntries(Object.entries(asked.headers).filter(([name]) => !name.startsWith(":")));
    const { ca, cert, key } = access;
    const forwarded = request(access.server + url, { method, headers, ca, cert, key }, (reply) => {
      if (wire?.pattern.test(`${method} ${url}`)) {
        wire.trip();
        wire = undefined;
        return void reply.resume();
      }
      answer.writeHead(reply.statusCode ?? 500, { "content-type": reply.headers["content-type"] });
      reply.on("error", () => answer.destroy()).pipe(answer);
    });
    forwarded.on("error", () => answer.destroy());
    answer.on("close", () => forwarded.destroy());
    asked.pipe(forwarded);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const kubeconfig = directory.state(`${member}-tripwire.kubeconfig`);
  writeKubeconfig(kubeconfig, member, {
    ...access,
    server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
  });

  return {
    kubeconfig,
    /** Calls `act` once the next request that matches, as `METHOD path`, has been carried out. It is never answered. */
    after(pattern: RegExp, act: () => void) {
      return new Promise<void>((resolve) => {
        wire = { pattern, trip: () => resolve(act()) };
      });
    },
  };
}
