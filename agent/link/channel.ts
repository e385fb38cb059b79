import { Metadata } from "@grpc/grpc-js";
import { HubError, type UnaryMethod } from "../../kube/program/dial.ts";

export { dial, HubError, type Tls } from "../../kube/program/dial.ts";

const CALL_TIMEOUT_MS = 10_000;

/** Makes one call, and closes the client. */
export function callOnce<In, Out>(
  client: { close(): void },
  method: UnaryMethod<In, Out>,
  request: In,
  signal: AbortSignal,
): Promise<Out> {
  return new Promise((resolve, reject) => {
    const cancel = (): void => call.cancel();
    const call = method.call(
      client,
      request,
      new Metadata(),
      { deadline: Date.now() + CALL_TIMEOUT_MS },
      (error, response) => {
        signal.removeEventListener("abort", cancel);
        client.close();
        if (error) reject(new HubError(error));
        else resolve(response);
      },
    );
    signal.addEventListener("abort", cancel);
  });
}
