import { sign } from "node:crypto";
import { expect, test } from "vitest";
import { vouchedFor } from "../agent/link/enrolment.ts";
import { fingerprintOf } from "../kube/api/fingerprint.ts";
import { newAuthority } from "../kube/api/signing.ts";

const [pinned, other] = await Promise.all([newAuthority("pinned"), newAuthority("other")]);
const both = pinned.certificate + other.certificate;
const signed = (text: string, { key }: typeof pinned) => sign("sha256", Buffer.from(text), key);

test.each([
  ["a bundle that the pinned CA signed", both, signed(both, pinned), both],
  ["a bundle that another CA signed", both, signed(both, other), pinned.certificate],
  ["a CA added after signing", both, signed(pinned.certificate, pinned), pinned.certificate],
  ["no signature", both, Buffer.alloc(0), pinned.certificate],
  ["a bundle without the pinned CA", other.certificate, signed(other.certificate, other), undefined],
])("what a fingerprint vouches for: %s", (_name, caBundle, signature, trusted) => {
  expect(vouchedFor(fingerprintOf(pinned.certificate), { caBundle, signature })).toBe(trusted);
});
