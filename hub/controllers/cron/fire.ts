import type { CronStatus } from "../../../kube/api/cron-autoscaling.ts";
import { hasStatus, TerminalError } from "../../../kube/meta/errors.ts";
import type { Counts } from "../../plan/cron/firings.ts";
import type { Target } from "./target.ts";

type Claim = NonNullable<CronStatus["firing"]>;

export interface FiringPorts {
  read(): Promise<Target>;
  /** Stores the claim in the status. Fails with 409 if the CronFederatedHPA has changed since it was read. */
  claim(claim: Claim): Promise<void>;
}

/** A workload's status may be written several times a second, and each write outdates what was read. */
const MAX_ATTEMPTS = 8;

/**
 * Sets `counts` on the target, at most once for one `scheduleTime`.
 *
 * The target and the history cannot be written together, so the target's version is stored first. Whoever finds that
 * claim, after a crash or a lost answer, writes only if the target is still at that version.
 */
export async function fireOnce(
  ports: FiringPorts,
  counts: Counts,
  scheduleTime: string,
  found: Claim | undefined,
): Promise<void> {
  let claimed = found?.scheduleTime === scheduleTime ? found.targetVersion : undefined;
  for (let attempt = 1; ; attempt++) {
    const target = await ports.read();
    if (Object.entries(counts).every(([field, count]) => target.counts[field as keyof Counts] === count)) return;
    if (target.version !== claimed) {
      if (claimed && attempt === 1)
        throw new TerminalError(
          "TargetChanged",
          "it was interrupted, and the target has been edited since; that edit stands",
        );
      claimed = target.version;
      await ports.claim({ scheduleTime, targetVersion: claimed });
    }
    try {
      await target.write(counts);
      return;
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}
