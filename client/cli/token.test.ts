import { expect, test } from "vitest";
import type { StoredToken } from "../../kube/api/join.ts";
import { VERSION } from "../../kube/program/run.ts";
import { describeInvitation, summarise } from "./token.ts";

const invitation = {
  token: "id.secret",
  cluster: "east",
  address: "hub.test:443",
  caFingerprint: "sha256:ab",
  expires: "",
};

test("an invitation ends with the command that installs the agent", () => {
  expect(describeInvitation(invitation).split("\n").slice(-5)).toEqual([
    "  helm install towline-agent ./charts/agent --namespace towline-agent --create-namespace --wait \\",
    "    --set-string hub.address=hub.test:443 \\",
    "    --set-string hub.caFingerprint=sha256:ab \\",
    "    --set-string cluster.name=east \\",
    "    --set-string token=id.secret",
  ]);
});

test.each([
  ["[::1]:443", "'hub.address=[::1]:443'"],
  ["it's $HOME", "'hub.address=it'\\''s $HOME'"],
  ["a,b=c", "'hub.address=a\\,b=c'"],
  ["a\nb", "'hub.address=a\uFFFDb'"],
])("the address %j stays one value for the shell and for Helm", (address, word) => {
  expect(describeInvitation({ ...invitation, address })).toContain(`--set-string ${word} \\\n`);
});

test.each([
  ["2030-01-01T00:00:00Z", undefined, "Unused"],
  ["2020-01-01T00:00:00Z", undefined, "Expired"],
  ["", undefined, "Expired"],
  ["2020-01-01T00:00:00Z", "key", "Used"],
])("a token that expires at %j, used by %s, is listed as %s and without its hash", (expires, usedBy, state) => {
  const stored = { id: "id", cluster: "east", hash: "hash", expires, usedBy } as StoredToken;
  expect(summarise(stored, Date.parse("2025-01-01"))).toEqual({ id: "id", cluster: "east", state, expires });
});

test.each([
  [`example.test/towline:${VERSION}`, ["image.repository=example.test/towline"]],
  ["example.test:5000/towline:dev", ["image.repository=example.test:5000/towline", "image.tag=dev"]],
  ["example.test:5000/towline", ["image.repository=example.test:5000/towline", "image.tag=latest"]],
  [`towline:${VERSION}@sha256:ab`, ["image.repository=towline", `image.tag=${VERSION}@sha256:ab`]],
  ["towline@sha256:ab", ["image.repository=towline@sha256", "image.tag=ab"]],
])("the hub's image %s is named for the agent", (image, values) => {
  expect(describeInvitation({ ...invitation, image }).match(/image\.[^\s']+/g)).toEqual(values);
});

test("a published chart is taken in the hub's version, whichever the command has", () => {
  const published = { agentChart: "oci://example.test/towline-agent", version: "9.0.0", image: "towline:9.0.0" };
  const text = describeInvitation({ ...invitation, ...published });

  expect(text).toContain("helm install towline-agent oci://example.test/towline-agent --version 9.0.0 --namespace");
  expect(text).not.toContain("image.tag");
});
