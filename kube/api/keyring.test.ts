import { expect, test } from "vitest";
import type { Cluster } from "./cluster.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { bundleOf, dependents, type Keyring, promote, readKeyring, retire, rotate, withKeyring } from "./keyring.ts";
import { newAuthority } from "./signing.ts";

const [old, fresh] = await Promise.all([newAuthority("old"), newAuthority("fresh")]);
const steady = { signer: old };
const trusted = { signer: old, next: fresh };
const overlap = { signer: fresh, previous: old };
const start = (keyring: Keyring) => rotate(keyring, fresh);

test.each([
  { step: start, from: steady, to: trusted, bundle: [old, fresh] },
  { step: promote, from: trusted, to: overlap, bundle: [fresh, old] },
  { step: retire, from: overlap, to: { signer: fresh }, bundle: [fresh] },
])("step %# leads on from one phase only, and is stored whole", ({ step, from, to, bundle }) => {
  expect(step(from)).toEqual(to);
  expect(bundleOf(to)).toBe(bundle.map(({ certificate }) => certificate).join(""));
  for (const other of [steady, trusted, overlap].filter((each) => each !== from)) {
    expect(() => step(other)).toThrow("`towline ca ");
  }
  const stored = withKeyring(withKeyring({ note: "kept" }, from), to);
  expect([readKeyring(stored), stored.note]).toEqual([to, "kept"]);
  expect(Object.keys(stored)).toHaveLength(1 + 2 * bundle.length);
});

test("a Secret that holds only tls.crt and tls.key is a keyring", () => {
  expect(readKeyring({ "tls.crt": old.certificate, "tls.key": old.key })).toEqual(steady);
});

test("a cluster depends on the old CA until it names the new one, unless it never enrolled", () => {
  const cluster = (name: string, registrationId?: string, ca?: typeof old) => {
    const annotations = ca && { "towline.dev/authority": fingerprintOf(ca.certificate) };
    return { metadata: { name, annotations }, spec: { registrationId } } as Cluster;
  };
  const all = [cluster("silent", "1"), cluster("behind", "2", old), cluster("moved", "3", fresh), cluster("empty")];
  expect(dependents(overlap, all).map(({ metadata }) => metadata.name)).toEqual(["silent", "behind"]);
  expect(dependents(trusted, all)).toEqual([]);
});
