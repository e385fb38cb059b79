import type { Address } from "../../../kube/program/flags.ts";
import { listens } from "../../fleet/wait.ts";

const ANSWER_LIFE_MS = 100;

/**
 * Gives a test of whether the hub's port refuses connections, which the agents of one process share. A refused dial
 * costs the hub nothing, but thousands of them a second would take the cores that it needs to start.
 */
export function refusalCheck(hub: Address): () => Promise<boolean> {
  let last: { readonly answer: Promise<boolean>; readonly untilMs: number } | undefined;
  const probe = (): Promise<boolean> =>
    listens(hub, AbortSignal.timeout(ANSWER_LIFE_MS)).then(
      () => false,
      ({ code }: NodeJS.ErrnoException) => code === "ECONNREFUSED",
    );
  return () => {
    if (!last || performance.now() > last.untilMs)
      last = { answer: probe(), untilMs: performance.now() + ANSWER_LIFE_MS };
    return last.answer;
  };
}
