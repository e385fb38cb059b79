import { once } from "node:events";
import { PassThrough, Readable } from "node:stream";
import type { Command } from "commander";
import { messageOf } from "../../../kube/meta/errors.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { printable } from "../../../kube/program/terminal.ts";
import { type InCluster, Subject } from "../../index.ts";
import { type Hub, hasCode, openHub } from "../connection.ts";
import { rowOf, shownColumns } from "../get/columns.ts";
import { complain, isDataFormat, outputOption, toYaml, warn } from "../output.ts";
import { resolveRef } from "../refs.ts";
import { titleOf } from "../text.ts";
import { EVENT_VIEW, POD_VIEW } from "./columns.ts";
import { printChanges } from "./get.ts";
import { itemsOf, listText, type Row, tableOf, write } from "./listing.ts";
import {
  joinClusters,
  type LookFlags,
  type Part,
  partsOf,
  type Request,
  requestOf,
  spansNamespaces,
  withTimeoutOption,
} from "./request.ts";

/** What is kept of one cluster until all have answered. */
interface Section {
  object: string[];
  readonly pods: Row[];
  readonly events: Row[];
}

const SUBJECTS = { object: Subject.SUBJECT_OBJECT, pods: Subject.SUBJECT_PODS, events: Subject.SUBJECT_EVENTS };
const TABLES = { pods: { title: "Pods", view: POD_VIEW }, events: { title: "Events", view: EVENT_VIEW } };

/** The object as YAML, without what the heading says and what only machines read. */
function objectLines({ apiVersion: _version, kind: _kind, metadata, ...rest }: Manifest): string[] {
  const { labels, annotations, creationTimestamp, deletionTimestamp, finalizers, generation } = metadata;
  const { "kubectl.kubernetes.io/last-applied-configuration": _copy, ...others } = annotations ?? {};
  const kept = { labels, annotations: annotations && others, creationTimestamp, deletionTimestamp };
  return toYaml({ metadata: { ...kept, finalizers, generation }, ...rest })
    .trimEnd()
    .split("\n");
}

/** Reads all parts at once, so that a silent cluster is waited for only once. */
async function* partsFrom(
  hub: Hub,
  request: Request,
  parts: readonly Part[],
  failures: Set<string>,
): AsyncGenerator<[Part, InCluster]> {
  const merged = new PassThrough({ objectMode: true });
  const read = async (part: Part): Promise<string | undefined> => {
    try {
      for await (const item of itemsOf(hub, { ...request, subject: SUBJECTS[part] }, failures)) {
        if (!merged.write([part, item])) await once(merged, "drain");
      }
      return undefined;
    } catch (error) {
      if (part === parts[0] || !hasCode(error, "PERMISSION_DENIED")) throw error;
      return `its ${part} are left out: ${messageOf(error)}`;
    }
  };
  const warnings = Promise.all(parts.map(read));
  warnings.then(
    () => merged.end(),
    (error: Error) => merged.destroy(error),
  );
  yield* merged;
  for (const warning of await warnings) if (warning) warn(warning);
}

/** A section for each cluster, in order of name. */
async function* sectionText(
  found: AsyncIterable<[Part, InCluster]>,
  title: string,
  withNamespace: boolean,
): AsyncGenerator<string> {
  const columnsOf = (part: keyof typeof TABLES) =>
    shownColumns(TABLES[part].view.columns.slice(1), true, withNamespace);
  const sections = new Map<string, Section>();
  for await (const [part, item] of found) {
    const section = sections.get(item.cluster) ?? { object: [], pods: [], events: [] };
    sections.set(item.cluster, section);
    if (part === "object") section.object = objectLines(item.object);
    else
      section[part].push({ order: TABLES[part].view.orderOf(item), cells: rowOf(columnsOf(part), item, Date.now()) });
  }
  for (const [at, cluster] of [...sections.keys()].sort().entries()) {
    const section = sections.get(cluster) as Section;
    const tables = (["pods", "events"] as const).flatMap((part) => {
      const titles = columnsOf(part).map((each) => each.title);
      const lines = tableOf(titles, section[part]).map((line) => `  ${line}`);
      return lines.length > 0 ? [`${TABLES[part].title}:`, ...lines] : [];
    });
    const body = [...section.object, ...tables].map((line) => `${line && `  ${line}`}\n`);
    yield `${at > 0 ? "\n" : ""}${printable(`${title} in cluster ${cluster}`)}\n${body.join("")}`;
  }
}

async function describe(args: readonly string[], flags: LookFlags, signal: AbortSignal): Promise<void> {
  const hub = await openHub(flags, signal);
  const ref = await resolveRef(hub.kube, hub.namespace, args);
  const request = { ...(await requestOf(hub, "", flags)), namespace: "", ref };
  // The watch shows the events, from the oldest on.
  const parts = partsOf(ref).filter((part) => !flags.watch || part !== "events");
  const failures = new Set<string>();
  let count = 0;
  const found = Readable.from(partsFrom(hub, request, parts, failures)).map((each: [Part, InCluster]) => {
    count++;
    return isDataFormat(flags.output) ? each[1] : each;
  });
  const texts = isDataFormat(flags.output)
    ? listText(found, flags.output)
    : sectionText(found, titleOf(ref), spansNamespaces(request));
  for await (const text of texts) await write(text, signal);
  for (const failure of [...failures].sort()) complain(failure);
  if (flags.watch) return printChanges(hub, "events", request, flags);
  if (count > 0 || failures.size > 0) return;
  const what = parts[0] === "object" ? "is not among what the hub delivered to" : "has no pods or events in";
  throw new Error(`${titleOf(ref)} ${what} ${flags.cluster ?? "any cluster"}`);
}

export function addDescribeCommand(program: Command, signal: AbortSignal): void {
  const command = program
    .command("describe")
    .description("show a delivered object as each cluster has it, with its pods and events")
    .argument("<workload...>", "TYPE/NAME or TYPE NAME, such as deploy/web or pod/web-0")
    .option("--cluster <names>", "only these clusters", joinClusters);
  withTimeoutOption(command)
    .addOption(outputOption())
    .option("-w, --watch", "go on, and print each event")
    .action((args: string[], flags: LookFlags) => describe(args, flags, signal));
}
