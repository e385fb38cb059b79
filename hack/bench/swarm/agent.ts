import { randomUUID } from "node:crypto";
import type { StoredCredentials } from "../../../agent/link/credentials.ts";
import { Enrolment } from "../../../agent/link/enrolment.ts";
import { Link } from "../../../agent/link/link.ts";
import type { Member } from "../../../agent/link/session.ts";
import type { Logger } from "../../../kube/telemetry/log.ts";
import type { SwarmPlan } from "./protocol.ts";

export type Invitation = Pick<SwarmPlan, "hub" | "caFingerprint" | "timings"> & SwarmPlan["members"][number];

/** An agent's real link, with its own key, certificate and connection, in front of any `member`. */
export function simulatedAgent(
  { hub, caFingerprint, timings, cluster, token }: Invitation,
  member: Member,
  onConnected: () => void,
  parentLog: Logger,
  isRefused?: () => Promise<boolean>,
): Link {
  const memberId = randomUUID();
  const log = parentLog.child({ cluster });
  // A link says that it has connected only in its log.
  log.info = (_fields: unknown, message?: string) => void (message === "connected" && onConnected());
  let stored: StoredCredentials = {};
  const store = {
    load: async () => stored,
    async save(credentials: StoredCredentials) {
      stored = credentials;
    },
  };
  const profile = { labels: {}, provider: "", region: "", zones: [] };
  const readToken = async (): Promise<string> => token;
  const enrolment = new Enrolment(store, { hub, caFingerprint, cluster, memberId, profile, readToken, log });
  // A link asks for its credentials before each dial. One that fails here backs off as after any refusal.
  const credentials = enrolment.credentials.bind(enrolment);
  enrolment.credentials = async (...args) => {
    if (await isRefused?.()) throw new Error("the connection would be refused");
    return credentials(...args);
  };
  return new Link(enrolment, { hub, memberId, timings, log }, member);
}
