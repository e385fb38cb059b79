import { STOP_SIGNALS } from "../bootstrap/child.mjs";
import { ensurePrograms } from "../bootstrap/programs.mjs";
import { progress } from "../bootstrap/progress.mjs";
import { FLEET_PROGRAMS } from "./control-plane.ts";
import { type Fleet, startFleet } from "./fleet.ts";

export interface UpOptions {
  readonly dir: string;
  readonly members: number;
  /** Whether members run no controllers. */
  readonly bare: boolean;
  readonly distDir: string;
  /** Puts something into the fleet once it is Ready. If that fails, the fleet is stopped. */
  readonly fill?: (fleet: Fleet) => Promise<void>;
}

export const SIMULATION_NOTICE =
  "Members run the real controller-manager and scheduler over simulated nodes: pods turn Ready, but no container runs.";

/** Starts a fleet that outlives this process. If the user interrupts, what has been started is stopped. */
export async function up({ dir, members, bare, distDir, fill }: UpOptions): Promise<Fleet> {
  // Installing comes first: there is nothing to stop yet, so a signal should end it at once.
  await ensurePrograms(FLEET_PROGRAMS);

  const interruption = new AbortController();
  const interrupt = (signal: NodeJS.Signals): void => interruption.abort(new Error(`interrupted by ${signal}`));
  for (const signal of STOP_SIGNALS) process.on(signal, interrupt);
  try {
    const memberControllers = bare ? "none" : "all";
    const { signal } = interruption;
    const fleet = await startFleet({ dir, members, distDir, memberControllers, detached: true, signal, progress });
    if (fill) await fleet.plane.supervisor.stopOnFailure(() => fill(fleet));
    return fleet;
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
  }
}
