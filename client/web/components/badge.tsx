import type { ReactNode } from "react";
import type { Health, Stale } from "../../index.ts";
import { healthState, type State, type Tone } from "./health.ts";
import { Icon, type IconName } from "./icon.tsx";
import { Ago } from "./time.tsx";

interface BadgeProps {
  readonly tone?: Tone;
  readonly icon?: IconName;
  readonly title?: string;
  readonly children: ReactNode;
}

export function Badge({ tone = "neutral", icon = tone, title, children }: BadgeProps): ReactNode {
  return (
    <span className="badge" data-tone={tone} title={title}>
      {icon !== "neutral" && <Icon name={icon} size={13} />}
      {children}
    </span>
  );
}

export function StateBadge({ state }: { readonly state: State }): ReactNode {
  return (
    <Badge tone={state.tone} icon={state.icon}>
      {state.word}
    </Badge>
  );
}

export function HealthBadge({ health }: { readonly health: Health }): ReactNode {
  return <StateBadge state={healthState(health)} />;
}

/** Goes beside what a cluster reported before it stopped being Ready. It shows nothing for a fresh figure. */
export function StaleMark({ stale }: { readonly stale: Stale | undefined }): ReactNode {
  if (!stale) return null;
  return (
    <Badge tone="unknown" icon="clock" title="The cluster is not Ready. This is what it last reported.">
      <span>
        Stale <Ago time={stale.since} bare />
      </span>
    </Badge>
  );
}
