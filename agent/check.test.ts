import { expect, test } from "vitest";
import type { ServedResource } from "../kube/client/served.ts";
import { VERSION } from "../kube/program/run.ts";
import { judgeCertificate, judgeTrial } from "./check.ts";
import type { Trial } from "./link/trial.ts";
import { neededRights } from "./observe/rights.ts";

const accepted = (version: string, ourSkewSeconds: number): Trial => ({
  credential: "certificate",
  hub: { version, ourSkewSeconds },
});

test.each<[string, Trial, string[]]>([
  ["all is well", accepted(VERSION, 1), []],
  ["the hub is of another release", accepted("9.0.0", 0), ["warning AgentVersion"]],
  ["the hub cannot judge the credential", { credential: "token" }, ["warning HubTooOld"]],
  ["the clock is a minute off", accepted(VERSION, 60), ["warning ClockSkew"]],
  ["the clock is an hour off", accepted(VERSION, -3_600), ["failed ClockSkew"]],
  ["the hub is another", { obstacle: "WrongAuthority", message: "no" }, ["failed WrongAuthority"]],
])("a check where %s", (_name, trial, faults) => {
  const found = judgeTrial(trial).filter(({ level }) => level !== "ok");

  expect(found.map(({ level, reason }) => `${level} ${reason}`)).toEqual(faults);
  expect(found.filter(({ remedy }) => !remedy)).toEqual([]);
});

test.each([
  [60, "ok", "expires"],
  [80, "failed", "expires"],
  [101, "failed", "expired"],
])("a certificate at %d%% of its life is %s", (nowMs, level, word) => {
  const life = { role: "agent", notBefore: new Date(0), notAfter: new Date(100), authority: false };

  expect(judgeCertificate(life, nowMs)).toMatchObject([{ level, message: expect.stringContaining(word) }]);
});

test("rights are needed for the kinds that the agent owns, and for the calls that are switched on", () => {
  const find = ({ apiVersion, kind }: { apiVersion: string; kind: string }) =>
    ({ apiVersion, plural: `${kind.toLowerCase()}s` }) as ServedResource;
  const entry = (kind: string, namespace: string, uid?: string) => ({
    apiVersion: "a.test/v1",
    kind,
    namespace,
    name: "x",
    uid,
  });
  const works = [
    { inventory: [entry("Own", "shop", "1"), entry("Own", "blog", "2"), entry("Foreign", "shop")] },
    { inventory: [entry("Retained", "shop", "3")], retainedBecause: "withdrawn" },
  ];
  const needed = (logs: boolean) =>
    neededRights({
      homeNamespace: "home",
      allows: { logs, inspect: false },
      discovery: { find },
      works: works.map((work) => ({ ...work, specJson: "{}" })),
    }).map(({ verb, resource, namespaces = [] }) => [verb, resource, ...namespaces].join(" "));

  expect(needed(false).filter((right) => /a\.test|log\b/.test(right))).toEqual([
    "list owns.a.test",
    "watch owns.a.test",
    ...["get", "create", "patch", "delete"].map((verb) => `${verb} owns.a.test shop blog`),
  ]);
  expect(needed(true)).toContain("get pods/log");
});
