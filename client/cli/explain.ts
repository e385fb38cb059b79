import type { Command } from "commander";
import { policyRefOf } from "../../kube/api/rollout.ts";
import { printable } from "../../kube/program/terminal.ts";
import { notesOf } from "../findings.ts";
import type { ClusterVerdict, ExplainResponse } from "../index.ts";
import { type HubFlags, openHub } from "./connection.ts";
import { asData, type DataFormat, outputOption, printLines, serialise } from "./output.ts";
import { resolveRef } from "./refs.ts";
import { counted, leavingLine, type Style, styleFor, titleOf } from "./text.ts";

interface Choice {
  readonly name: string;
  readonly chosen: boolean;
  readonly why: string;
  readonly notes?: readonly string[];
}

function choiceLines(choices: readonly Choice[], style: Style): string[] {
  const width = Math.max(...choices.map(({ name }) => name.length));
  return choices
    .toSorted((a, b) => Number(b.chosen) - Number(a.chosen))
    .flatMap(({ name, chosen, why, notes = [] }) => [
      `${chosen ? style.green("✓") : style.dim("✗")} ${printable(`${name.padEnd(width)}  ${why}`).trimEnd()}`,
      ...notes.map((note) => `${" ".repeat(width + 4)}${printable(note)}`),
    ]);
}

function clusterChoice(verdict: ClusterVerdict): Choice {
  const { cluster, chosen, why, replicas } = verdict;
  const share = chosen && replicas !== undefined && counted(replicas, "replica");
  return { name: cluster, chosen, why: [share, why].filter(Boolean).join(": "), notes: notesOf(verdict) };
}

export function describeExplanation(answer: ExplainResponse, style: Style): string[] {
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? ["", style.bold(title), ...lines.map((line) => `  ${line}`)] : [];
  const policies = answer.policies.map(({ policy, chosen, why }) => ({ name: titleOf(policy), chosen, why }));
  const unselected = policies.some(({ chosen }) => chosen) ? [] : ["No policy places it."];
  const rollout = answer.rollout
    ? [
        `${policyRefOf(answer.rollout, "").kind} ${answer.rollout.policy}: ${answer.rollout.phase}, revision ${answer.rollout.revision}`,
      ]
    : [];
  const blockers = [
    ...answer.blockers.map((blocker) => style.red(printable(blocker))),
    ...(answer.pending ? [style.yellow("The hub has yet to act on the latest change.")] : []),
  ];
  return [
    style.bold(printable(titleOf(answer.ref))),
    ...section("Policies", [...unselected, ...choiceLines(policies, style)]),
    ...section("Required by", answer.requiredBy.map(printable)),
    ...section("Judged by", answer.judgedBy.map(printable)),
    ...section("Scaled by", answer.scaledBy.map(printable)),
    ...section("Shared", answer.shared.map(printable)),
    ...section("Rollout", rollout.map(printable)),
    ...section("Clusters", choiceLines(answer.clusters.map(clusterChoice), style)),
    ...section("Leaving", answer.leaving.map(leavingLine).map(printable).map(style.yellow)),
    ...section("Warnings", answer.warnings.map(printable).map(style.yellow)),
    ...(blockers.length > 0 ? section("Blocked by", blockers) : ["", style.green("Nothing blocks it.")]),
  ];
}

export function addExplainCommand(program: Command, signal: AbortSignal): void {
  program
    .command("explain")
    .description("say why a workload is where it is, or is nowhere")
    .argument("<workload...>", "TYPE/NAME or TYPE NAME, such as deploy/web")
    .addOption(outputOption())
    .action(async (args: string[], flags: HubFlags & { output?: DataFormat }) => {
      const { kube, namespace, api } = await openHub(flags, signal);
      const answer = await api.explain({ ref: await resolveRef(kube, namespace, args) }, { signal });
      if (flags.output) console.log(serialise((await asData("ExplainResponse", [answer]))[0], flags.output));
      else printLines(describeExplanation(answer, styleFor()));
    });
}
