// Upgrades a filled fleet from each release to this checkout, in the order of docs/how-to/upgrade.md.
import { mkdtempSync, rmSync, symlinkSync, unlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, onTestFailed, test } from "vitest";
import { DIST_DIR } from "../../hack/checkout.mjs";
import { buildRelease, RELEASES } from "../../hack/releases/releases.ts";
import type { Json, Server } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";
import { type Content, fill } from "./upgrade/contents.ts";

const MEMBER_KINDS = [
  "Namespace",
  "CustomResourceDefinition",
  "ClusterRole",
  "Deployment",
  "ConfigMap",
  "Secret",
  "PersistentVolumeClaim",
  "Service",
  "ServiceExport",
  "ServiceImport",
  "EndpointSlice",
];
const AGENTS_CRDS = ["serviceexports.multicluster.x-k8s.io", "serviceimports.multicluster.x-k8s.io"];
/** An agent that joined again would have a new key and certificate in this. */
const CREDENTIALS = "Secret towline-agent/towline-agent-credentials";

/** The identity and content of a member's objects. Some kinds have no generation, so their content stands in. */
async function objectsIn(member: Server) {
  const objects: Record<string, Json> = {};
  for (const kind of MEMBER_KINDS) {
    for (const { metadata, spec, data, rules } of await member.list(kind)) {
      const { namespace = "", name, uid, generation, deletionTimestamp } = metadata;
      const key = `${kind} ${namespace}/${name}`;
      // An agent may rewrite its store.
      if (namespace === "towline-agent" && key !== CREDENTIALS) continue;
      const content = kind === "CustomResourceDefinition" ? {} : { spec, data, rules };
      // An agent upgrades the CRDs that it installed.
      const isUpgraded = kind === "CustomResourceDefinition" && AGENTS_CRDS.includes(name);
      objects[key] = { uid, generation: isUpgraded ? undefined : generation, deletionTimestamp, ...content };
    }
  }
  return objects;
}

// Building comes first, outside the timeouts of tests and hooks.
const releases = await Promise.all(RELEASES.map(async (commit) => [commit.slice(0, 7), await buildRelease(commit)]));

describe.each(releases)("from release %s", (_, releaseDir) => {
  // The fleet runs its programs through a link, so a restart changes the program and nothing else, as a new image does.
  const distDir = join(mkdtempSync(join(tmpdir(), "towline-upgrade-")), "dist");
  symlinkSync(releaseDir, distDir);
  const t = new TestFleet({ distDir, agentFlags: [] });
  afterAll(() => rmSync(join(distDir, ".."), { recursive: true }));
  beforeEach(() => {
    onTestFailed(() => t.printLogs());
  });

  /** The release makes both. The first is used up under the old agents, and the second lies untouched until the end. */
  let early: Content[];
  let late: Content[];

  /** What an upgrade must leave as it is, once every Work is applied and nothing more is on its way. */
  async function snapshot() {
    for (const name of t.fleet.agents.keys()) await expect.poll(() => t.fleet.isReady(name)).toBe(true);
    await t.settled();
    await expect.poll(unappliedWorks).toEqual([]);
    await t.settled();
    return {
      clusters: (await t.hub.list("Cluster")).map(({ metadata, spec }) => [metadata.name, metadata.uid, spec.id]),
      member1: await objectsIn(t.member(1)),
      member2: await objectsIn(t.member(2)),
    };
  }

  async function unappliedWorks() {
    const isSent = ({ metadata }: Json) => metadata.labels?.["propagation.karmada.io/instruction"] !== "suppressed";
    const isApplied = ({ metadata, status }: Json) =>
      status?.conditions?.some(
        (each: Json) =>
          each.type === "Applied" && each.status === "True" && each.observedGeneration === metadata.generation,
      );
    const works = (await t.hub.list("Work")).filter((work) => isSent(work) && !isApplied(work));
    return works.map(({ metadata, status }) => [metadata.namespace, metadata.name, status?.conditions]);
  }

  async function expectUnchangedBy(upgrade: () => Promise<unknown>) {
    const before = await snapshot();
    for (const objects of [before.member1, before.member2]) expect(Object.keys(objects)).toContain(CREDENTIALS);
    await upgrade();
    // A new namespace that reaches every member shows that the hub leads and the agents have reconnected.
    const probe = await t.namespace();
    const after = await snapshot();
    for (const objects of [after.member1, after.member2]) delete objects[`Namespace /${probe}`];
    expect(after).toEqual(before);
  }

  async function expectToFollow(contents: Content[]) {
    await Promise.all(contents.map((content) => content.edit()));
    await Promise.all(contents.map((content) => content.remove()));
  }

  test("the release delivers one of everything", async () => {
    early = await fill(t);
    late = await fill(t);
  });

  test("upgrading the hub changes nothing in any member", () =>
    expectUnchangedBy(async () => {
      unlinkSync(distDir);
      symlinkSync(DIST_DIR, distDir);
      await t.fleet.hubs[0].restart();
    }));

  test("edits, an approval and deletions reach the release's agents", () => expectToFollow(early));

  test("upgrading the agents changes nothing in any member", () =>
    expectUnchangedBy(() => Promise.all([...t.fleet.agents.values()].map((agent) => agent.restart()))));

  test("the new agents upgrade the CRDs that the release installed", async () => {
    for (const name of AGENTS_CRDS) {
      const { spec } = await t.hub.get("CustomResourceDefinition", name);
      for (const member of [t.member(1), t.member(2)]) await member.until("CustomResourceDefinition", name, { spec });
    }
  });

  test("edits, an approval and deletions reach the new agents", () => expectToFollow(late));
});
