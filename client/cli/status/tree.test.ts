import { stripVTControlCharacters } from "node:util";
import { expect, test } from "vitest";
import { Health, type Placement, Workload } from "../../../proto/towline/v1/status.ts";
import { COLOURED, PLAIN } from "../text.ts";
import { lineByLine, redrawn } from "../wait.ts";
import { factsOf, isReady, treeOf, type View, WORKLOAD_LAYOUT } from "./tree.ts";

const ref = { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "web" };
const policy = { ...ref, kind: "PropagationPolicy", name: "spread" };
const replicas = { desired: 2, ready: 2, updated: 2 };
const staleFor = (ageSeconds: number) => ({ stale: { since: undefined, ageSeconds } });
const failed = (type: string, message: string) => ({
  type,
  status: "False",
  reason: "Why",
  message,
  lastTransitionTime: undefined,
});

function placement(cluster: string, more: Partial<Placement> = {}): Placement {
  const health = Health.HEALTH_HEALTHY;
  return { cluster, work: "w", applied: true, observed: true, health, replicas, error: "", stale: undefined, ...more };
}

function view(more: Partial<Workload>): View {
  return { ref, workload: { ...Workload.decode(new Uint8Array()), ref, policy, ...more } };
}

function recorder(rows?: number) {
  const written: string[] = [];
  return { rows, written, write: (text: string) => written.push(text) };
}

test("the tree runs from policy to cluster to object", () => {
  const shown = view({
    replicas: { desired: 8, ready: 6, updated: 5 },
    conditions: [failed("Scheduled", "no cluster fits"), failed("FullyApplied", "said below")],
    placements: [
      placement("east"),
      placement("north", { observed: false, replicas: { ...replicas, updated: 1 } }),
      placement("south", { applied: false, replicas: undefined, error: "exceeded quota" }),
      placement("west", staleFor(300)),
    ],
  });
  expect(treeOf(shown, PLAIN)).toEqual([
    "Deployment shop/web  NotReady  6/8 ready",
    "└─ PropagationPolicy shop/spread",
    "   ├─ Why: no cluster fits",
    "   ├─ east",
    "   │  └─ Deployment shop/web  Healthy  2/2 ready",
    "   ├─ north",
    "   │  └─ Deployment shop/web  Updating  2/2 ready, 1 updated",
    "   ├─ south",
    "   │  └─ Deployment shop/web  NotApplied",
    "   │     └─ exceeded quota",
    "   └─ west  stale: not Ready for 5m",
    "      └─ Deployment shop/web  Healthy  2/2 ready",
  ]);
  expect(treeOf(shown, COLOURED)).not.toEqual(treeOf(shown, PLAIN));
  expect(treeOf(shown, COLOURED).map(stripVTControlCharacters)).toEqual(treeOf(shown, PLAIN));
});

test.each([
  [true, false, [], "Ready"],
  [true, true, [], "Pending"],
  [true, false, ["an override fails"], "NotReady"],
  [false, false, [], "NotReady"],
  [undefined, true, [], "Pending"],
  [undefined, false, ["no policy"], "NotPlaced"],
])("ready %s, pending %s and blockers %j make it %s", (ready, pending, blockers, word) => {
  const shown = { ...(ready === undefined ? { ref } : view({ ready })), explanation: { pending, blockers } };
  const lines = treeOf(shown, PLAIN);
  expect(lines[0]).toBe(`Deployment shop/web  ${word}`);
  expect(isReady(shown)).toBe(word === "Ready");
  for (const blocker of blockers) expect(lines.at(-1)).toContain(blocker);
});

test("hostile names and messages stay text", () => {
  const name = "a\n\u001b[2J\u202eb";
  const placements = [placement(name, { error: name })];
  const shown = {
    ...view({ policy: { ...policy, name }, placements, conditions: [failed("Scheduled", name)] }),
    ref: { ...ref, name },
  };
  const unplaced = { ref, explanation: { pending: false, blockers: [name] } };
  const text = [shown, unplaced].flatMap((each) => [...treeOf(each, PLAIN), ...factsOf(each)]).join("");
  expect(text).toContain("a\uFFFD\uFFFD[2J\uFFFDb");
  expect(text).not.toMatch(/[\p{Cc}\u202e]/u);
});

test("a log gets a line for each change, and none for time passing", () => {
  const out = recorder();
  const progress = lineByLine(out, WORKLOAD_LAYOUT);
  for (const west of [{}, {}, staleFor(1), staleFor(2), {}]) {
    progress.show([view({ placements: [placement("east"), placement("west", west)] })]);
  }
  progress.show(undefined, "Retrying: \u001b");
  expect(out.written).toEqual([
    "east:  Healthy  2/2 ready\n",
    "west:  Healthy  2/2 ready\n",
    "Deployment shop/web  NotReady\n",
    "west:  Healthy  2/2 ready  stale\n",
    "west:  Healthy  2/2 ready\n",
    "Retrying: \uFFFD\n",
  ]);
});

test("a terminal gets a frame that fits it, and the next one erases exactly that", () => {
  const out = recorder(5);
  const progress = redrawn(out, WORKLOAD_LAYOUT, PLAIN);
  const tall = view({ placements: [placement("east"), placement("west")] });
  for (const each of [tall, tall, view({})]) progress.show([each]);
  progress.end();
  expect(out.written.map((text) => text.split("\n").length - 1)).toEqual([4, 2, 0]);
  expect(out.written[0]).toContain("… 3 more lines");
  expect(out.written.slice(1).map((text) => text.slice(0, 7))).toEqual(["\u001b[4F\u001b[J", "\u001b[2F\u001b[J"]);
});

test("a rollout shows its stage, and each cluster's revision", () => {
  const shown = view({
    rollout: { policy: "careful", phase: "Soaking", stage: "canary", revision: 2, message: "It soaks." },
    conditions: [failed("RolledOut", "It soaks.")],
    placements: [placement("east", { revision: 2 })],
  });
  expect(treeOf(shown, PLAIN).slice(1, 4)).toEqual([
    "├─ RolloutPolicy shop/careful  Soaking  revision 2, stage canary: It soaks.",
    "└─ PropagationPolicy shop/spread",
    "   └─ east  revision 2",
  ]);
  expect(factsOf(shown)).toContain("east:  revision 2  Healthy  2/2 ready");
});

test("a cause of several clusters is said once, and any other under its cluster", () => {
  const failing = { health: Health.HEALTH_UNHEALTHY, error: "CrashLoop: code 1 (2 pods)" };
  const cause = (message: string, ...clusters: string[]) => ({
    reason: "CrashLoop",
    message,
    count: 2 * clusters.length,
    object: "",
    clusters,
    clusterCount: clusters.length,
  });
  const shown = view({
    ready: false,
    placements: [placement("east", failing), placement("west", failing)],
    causes: [cause("code 1", "east", "west"), cause("code\x1b[2J", "west")],
  });
  for (const lines of [treeOf(shown, PLAIN), factsOf(shown)]) {
    expect(lines.filter((line) => line.includes("code 1"))).toEqual([
      expect.stringMatching(/east, west: CrashLoop: code 1 \(4 pods\)$/),
    ]);
    expect(lines.filter((line) => line.includes("[2J"))).toEqual([expect.not.stringContaining("\x1b")]);
  }
});
