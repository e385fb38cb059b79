import { printable } from "../../kube/program/terminal.ts";
import type { ExplainResponse } from "../../proto/towline/v1/inspect.ts";
import { Health, type ObjectRef, type Placement, type Workload } from "../../proto/towline/v1/status.ts";
import { PLAIN, type Style } from "./style.ts";
import { duration, healthOf, readyOf, titleOf } from "./words.ts";

/** What the hub says of a template at one moment. One without a binding has no workload. */
export interface View {
  readonly ref: ObjectRef;
  readonly workload?: Workload | undefined;
  readonly explanation?: Pick<ExplainResponse, "pending" | "blockers"> | undefined;
}

interface Node {
  readonly text: string;
  readonly children?: readonly Node[];
}

export function isReady({ workload, explanation }: View): boolean {
  return Boolean(workload?.ready) && !explanation?.pending && !explanation?.blockers.length;
}

const joined = (...parts: readonly (string | undefined)[]): string => parts.filter(Boolean).join("  ");

function headline(view: View, style: Style): string {
  const { ref, workload, explanation } = view;
  const unready = explanation?.pending ? "Pending" : workload ? "NotReady" : "NotPlaced";
  const state = isReady(view) ? style.green("Ready") : style.yellow(unready);
  return joined(
    style.bold(printable(titleOf(ref))),
    state,
    workload?.replicas && `${readyOf(workload.replicas)} ready`,
  );
}

function stateOf({ applied, observed, health, replicas, stale }: Placement, style: Style): string {
  const word = applied ? (observed ? healthOf(health) : "Updating") : "NotApplied";
  const isWell = applied && observed && health === Health.HEALTH_HEALTHY;
  const paint = stale ? style.dim : isWell ? style.green : style.yellow;
  const behind = replicas && replicas.updated < replicas.desired ? `, ${replicas.updated} updated` : "";
  return joined(paint(word), replicas && `${readyOf(replicas)} ready${behind}`);
}

/** What is wrong with the workload as a whole. FullyApplied only repeats what its placements say. */
function problemsOf({ workload, explanation }: View): string[] {
  if (explanation?.blockers.length && (!workload || workload.ready)) return explanation.blockers.map(printable);
  return (workload?.conditions ?? [])
    .filter(({ type, status }) => status === "False" && type !== "FullyApplied")
    .map(({ reason, message }) => printable(`${reason}: ${message}`));
}

function drawn(nodes: readonly Node[]): string[] {
  return nodes.flatMap(({ text, children = [] }, at) => {
    const [branch, stem] = at === nodes.length - 1 ? ["└─ ", "   "] : ["├─ ", "│  "];
    return [branch + text, ...drawn(children).map((line) => stem + line)];
  });
}

/** From the policy, to each cluster, to the object there. It needs no Work, which few users may read. */
export function treeOf(view: View, style: Style): string[] {
  const { ref, workload } = view;
  const problems = problemsOf(view).map((problem) => ({ text: style.red(problem) }));
  if (!workload) return [headline(view, style), ...drawn(problems)];
  const clusters = workload.placements.map((placement): Node => {
    const { cluster, stale, error } = placement;
    const object = {
      text: joined(printable(titleOf(ref)), stateOf(placement, style)),
      children: error ? [{ text: style.red(printable(error)) }] : [],
    };
    const age = stale && style.yellow(`stale: not Ready for ${duration(stale.ageSeconds)}`);
    return { text: joined(style.cyan(printable(cluster)), age), children: [object] };
  });
  const origin = workload.policy ? titleOf(workload.policy) : `Binding ${workload.binding} (no policy)`;
  return [headline(view, style), ...drawn([{ text: printable(origin), children: [...problems, ...clusters] }])];
}

/** The same facts as lines that stand alone, and that do not change with time alone. The verdict comes last. */
export function factsOf(view: View): string[] {
  const placements = (view.workload?.placements ?? []).map((placement) => {
    const { cluster, stale, error } = placement;
    return printable(joined(`${cluster}:`, stateOf(placement, PLAIN), stale && "stale", error));
  });
  return [...problemsOf(view), ...placements, headline(view, PLAIN)];
}
