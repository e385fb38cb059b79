/**
 * The calls that a hub can make into a member, over the agent's stream.
 *
 * To add one, give `Question` and `Answer` in agent.proto a case, and list it here. At the agent, write its handler in
 * a file of agent/calls/ and name it in answer.ts. At the hub, write the file of hub/api/ that asks it through
 * `AgentCalls`. The streams and the relay between replicas need no change.
 */

/**
 * - `capability` is what an agent states in its Hello, if it knows the call.
 * - `atOnce` is how many of them one stream carries.
 * - `maxWaiting` more may wait for their turn at the hub. None waits behind logs or watches, which can last for days.
 */
export const CALLS = {
  dryRun: { capability: "dry-run", atOnce: 8, maxWaiting: 256 },
  logs: { capability: "logs", atOnce: 16, maxWaiting: 0 },
  look: { capability: "look", atOnce: 8, maxWaiting: 64 },
  watch: { capability: "watch", atOnce: 16, maxWaiting: 0 },
  fit: { capability: "fit", atOnce: 8, maxWaiting: 256 },
  load: { capability: "load", atOnce: 8, maxWaiting: 64 },
  orphans: { capability: "orphans", atOnce: 2, maxWaiting: 16 },
  read: { capability: "read", atOnce: 2, maxWaiting: 16 },
  checkup: { capability: "checkup", atOnce: 1, maxWaiting: 16 },
} as const;

export type CallKind = keyof typeof CALLS;

/** What a `Question` or an `Answer` holds for one kind of call. */
export type CallValue<Message extends { kind?: unknown }, Kind extends CallKind> = {
  [Each in CallKind]: Extract<Message["kind"], { $case: Each; value: unknown }>["value"];
}[Kind];

/** How many answers to one call an agent may send ahead of those that the hub has passed on. */
export const CALL_WINDOW = 8;
/** A message over 4 MiB would break the stream, so a question or answer that holds an object stays below this. */
export const MAX_DRY_RUN_BYTES = 3.5 * 2 ** 20;
/** The most text in one answer of logs, and so the longest line, with its line feed. */
export const MAX_LOG_BYTES = 32 * 2 ** 10;
