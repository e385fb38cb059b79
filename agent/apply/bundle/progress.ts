import type { DeletePolicy, Hook, HookEvent } from "../../../kube/kinds/helm.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { hashJson } from "../../../kube/meta/json.ts";
import type { Progress } from "../../store/record.ts";

/** The pure decisions about hooks. A revision goes through its pre hooks, its ordinary objects and its post hooks. */

const NEXT_STAGE = { pre: "main", main: "post", post: "done", done: "done" } as const;

/** `isRunning` says that the member ran this software before we first saw the Work. */
export function begin(previous: Progress | undefined, revision: string, isRunning: boolean): Progress {
  const installed = previous?.installed ?? { pre: isRunning, post: isRunning };
  return { revision, serial: (previous?.serial ?? 0) + 1, installed, stage: "pre", succeeded: 0 };
}

export function advance({ revision, serial, installed, stage }: Progress): Progress {
  const passed = { pre: installed.pre || stage === "pre", post: installed.post || stage === "post" };
  return { revision, serial, installed: passed, stage: NEXT_STAGE[stage], succeeded: 0 };
}

/** Install hooks are due until they have once succeeded, however many revisions that takes. */
export function eventOf({ stage, installed }: Progress): HookEvent | undefined {
  if (stage !== "pre" && stage !== "post") return undefined;
  return `${stage}-${installed[stage] ? "upgrade" : "install"}`;
}

/** Marks a hook's object, so that after a crash the one that we made is told from that of an earlier run. */
export function runMark({ revision, serial, stage }: Progress): string {
  return hashJson([revision, serial, stage]);
}

/** Whether a hook's object is deleted at this moment. */
export function isDeletedAt(moment: DeletePolicy, { deletePolicies }: Hook, rules: KindRules): boolean {
  // Helm never deletes a CRD either. Its default policy is nobody's order to destroy data.
  if (rules.holdsOthers) return false;
  if (moment !== "before-hook-creation") return deletePolicies.includes(moment);
  // What runs to an end can run again only as a new object.
  return rules.hookOutcome !== undefined || (deletePolicies.includes(moment) && !rules.holdsData);
}
