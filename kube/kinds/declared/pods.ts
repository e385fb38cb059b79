import type { PodsRule } from "../../api/kind-rule.ts";
import { dig, isObject } from "../../meta/json.ts";
import type { Manifest } from "../../meta/objects.ts";
import type { Answers } from "../layers.ts";
import { type Amounts, formatAmounts, parseAmounts, podRequests, sumAmounts } from "../requests.ts";
import type { Component, FieldPath } from "../rules.ts";
import { follow, type Match, type Path, parseFieldPath, parsePath } from "./path.ts";

/** What follows from a rule's `pods`: where the pod specs lie, and how many pods of each sort need what. */

const MAX_COMPONENTS = 256;
const JAVA_SIZE = /^(\d+) ?([kmgtp])b?$/i;

/** One entry of `pods`, with its paths parsed. */
interface Sort {
  readonly rule: PodsRule;
  readonly each: Path;
  readonly name: FieldPath | undefined;
  readonly podSpec: FieldPath | undefined;
  readonly count: FieldPath | undefined;
  readonly requests: readonly { resource: string; paths: readonly FieldPath[]; isJava: boolean }[];
}

function toSort(rule: PodsRule): Sort {
  const field = (text: string | undefined): FieldPath | undefined => (text ? parseFieldPath(text) : undefined);
  return {
    rule,
    each: rule.each ? parsePath(rule.each) : [],
    name: field(rule.namePath),
    podSpec: field(rule.template)?.concat("spec"),
    count: field(rule.replicas),
    requests: (rule.requests ?? []).map(({ resource, paths, format }) => ({
      resource,
      paths: paths.map(parseFieldPath),
      isJava: format === "Java",
    })),
  };
}

function podSpecOf({ podSpec }: Sort, { value, at }: Match): FieldPath | undefined {
  return podSpec && isObject(dig(value, ...podSpec)) ? [...at, ...podSpec] : undefined;
}

/** A count may be text, as it is in an annotation. */
function countAt(root: unknown, path: FieldPath): number | undefined {
  const found = dig(root, ...path);
  return (typeof found === "number" || typeof found === "string") && /^\d{1,9}$/.test(String(found))
    ? Number(found)
    : undefined;
}

function statedRequests({ requests }: Sort, root: unknown): Amounts {
  const entries = requests.flatMap(({ resource, paths, isJava }) => {
    const amount = paths.map((path) => dig(root, ...path)).find((each) => each !== undefined && each !== null);
    const [, digits, unit] = (isJava && typeof amount === "string" && JAVA_SIZE.exec(amount)) || [];
    return amount === undefined ? [] : [[resource, unit ? `${digits}${unit.toUpperCase()}i` : amount]];
  });
  return parseAmounts(Object.fromEntries(entries));
}

function componentOf(manifest: Manifest, sort: Sort, match: Match, whole: number | undefined): Component | undefined {
  const { rule, name, count } = sort;
  const podSpec = podSpecOf(sort, match);
  const stated = statedRequests(sort, match.value);
  if (!podSpec && sort.requests.length === 0) return undefined;
  const given = name && dig(match.value, ...name);
  const own =
    typeof given === "string" ? given : rule.each?.endsWith("*") || rule.each?.endsWith("]") ? match.at.at(-1) : "";
  const resourceRequest = formatAmounts(sumAmounts([stated, podRequests(podSpec && dig(manifest, ...podSpec))]));
  return {
    name: [rule.name, own].filter(Boolean).join("-") || (match.at.at(-1) ?? "pods"),
    replicas: (count ? (countAt(match.value, count) ?? rule.defaultReplicas) : (rule.defaultReplicas ?? whole)) ?? 1,
    replicaRequirements: stated.size > 0 ? { resourceRequest } : undefined,
    podSpec,
  };
}

/** `replicas` is the rule's answer for the whole object. */
export function podAnswers(rules: readonly PodsRule[], replicas: Answers["replicas"]): Answers {
  const sorts = rules.map(toSort);
  const matchesIn = (manifest: Manifest): (readonly [Sort, Match])[] => {
    const found = sorts.flatMap((sort) => follow(manifest, sort.each).map((match) => [sort, match] as const));
    if (found.length > MAX_COMPONENTS) throw new Error(`the object has more than ${MAX_COMPONENTS} sorts of pod`);
    return found;
  };
  const podSpecs = (manifest: Manifest): FieldPath[] =>
    matchesIn(manifest)
      .map(([sort, match]) => podSpecOf(sort, match))
      .filter((path) => path !== undefined);
  // With one template and one count, it is like a Deployment, whoever tells that count.
  const isPlain = ({ each, replicas, defaultReplicas, requests }: PodsRule): boolean =>
    (each ?? replicas ?? defaultReplicas ?? requests) === undefined;
  if (rules.length <= 1 && rules.every(isPlain)) return { podSpecs };
  return {
    podSpecs,
    components: (manifest) =>
      matchesIn(manifest).flatMap(([sort, match]) => componentOf(manifest, sort, match, replicas?.(manifest)) ?? []),
  };
}
