import type { NodeTerm, PodTerms } from "../../../kube/kinds/pod-sets.ts";
import { matchesLabels, meets } from "../../../kube/meta/selectors.ts";
import type { NodeRecord, NodeTaint } from "./records.ts";

/** Why a node is closed to a pod, in the order in which that is checked. */
export const CLOSURES = ["Mismatch", "Unavailable", "Tainted"] as const;
export type Closure = (typeof CLOSURES)[number];

const CORDON: NodeTaint = { key: "node.kubernetes.io/unschedulable", value: "", effect: "NoSchedule" };

function isTolerated({ tolerations = [] }: PodTerms, taint: NodeTaint): boolean {
  return tolerations.some(
    ({ key, operator, value, effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === "Exists" || (value ?? "") === taint.value),
  );
}

/** A term that asks for nothing matches no node. The only field that one can name is the node's name. */
function meetsTerm({ metadata, labels }: NodeRecord, { matchExpressions = [], matchFields = [] }: NodeTerm): boolean {
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchesLabels({ matchExpressions }, labels) &&
    matchFields.every((each) => meets(each, [metadata.name]))
  );
}

/** Judges a node as kube-scheduler's filters do, before its resources are counted. Undefined lets the pod in. */
export function closureOf(node: NodeRecord, terms: PodTerms): Closure | undefined {
  const { nodeName, nodeSelector, nodeTerms } = terms;
  if (nodeName && nodeName !== node.metadata.name) return "Mismatch";
  if (nodeSelector && !matchesLabels({ matchLabels: nodeSelector }, node.labels)) return "Mismatch";
  if (nodeTerms && !nodeTerms.some((term) => meetsTerm(node, term))) return "Mismatch";
  if (!node.ready || (node.cordoned && !isTolerated(terms, CORDON))) return "Unavailable";
  return node.taints.every((taint) => isTolerated(terms, taint)) ? undefined : "Tainted";
}
