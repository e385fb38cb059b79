// Whom the page acts as, and whether what it shows is live.

import type { ReactNode } from "react";
import { Ago, Notice, type State, StateBadge } from "../components/index.ts";
import { type Connection, useConnection, useSession } from "../hub/index.ts";

const STATES: Readonly<Record<Connection["state"], State>> = {
  connecting: { tone: "busy", word: "Connecting" },
  connected: { tone: "good", word: "Live" },
  "hub-lost": { tone: "bad", word: "Hub lost" },
  "ui-lost": { tone: "bad", word: "Disconnected" },
};

export function SessionSummary(): ReactNode {
  const { state } = useConnection();
  const session = useSession();
  return (
    <div className="session">
      <StateBadge state={STATES[state]} />
      {session && (
        <span className="muted truncate" title={`${session.user} on ${session.server}`}>
          {session.user.replace(/^system:serviceaccount:/, "")}
        </span>
      )}
    </div>
  );
}

export function ConnectionBanner(): ReactNode {
  const { state, since, error } = useConnection();
  if (state !== "hub-lost" && state !== "ui-lost") return null;
  return (
    <div className="banner">
      <Notice tone="bad">
        <strong>
          Lost {state === "hub-lost" ? "the hub" : "towline ui"}{" "}
          {/* A time that ticks would have a screen reader repeat the notice. */}
          <span aria-hidden="true">
            <Ago time={since} />
          </span>
          .
        </strong>{" "}
        What you see may be out of date.{" "}
        {state === "hub-lost"
          ? "The page will catch up by itself."
          : "Start it again, and open the link that it prints."}
        {state === "hub-lost" && error && <div className="small">{error.message}</div>}
      </Notice>
    </div>
  );
}
