import { expect, test } from "vitest";
import { ApiError, isRejection } from "../meta/errors.ts";
import { withoutSecrets } from "./secret-refusals.ts";

const PATH = "/api/v1/namespaces/shop/secrets/key";
const WEBHOOK = 'admission webhook "a.example.com" denied the request';
const POLICY = `secrets "key" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request`;
const TYPED = "failed to create typed patch object (shop/key; /v1, Kind=Secret): .data.pin: expected string";

test.each([
  [`${WEBHOOK}: was 68756e74657232`, `${WEBHOOK}: [hidden]`],
  [`${WEBHOOK}: secrets "key" is forbidden: exceeded quota: 7`, `${WEBHOOK}: [hidden]`],
  [`${POLICY}: was 7`, `${POLICY}: [hidden]`],
  [`${TYPED}, got &{Value:123}`, `${TYPED}: [hidden]`],
  ['patch: Invalid value: "map[data:map[pin:123]]"', "the API server answered HTTP 400 about a Secret: [hidden]"],
])("%s is cut short", (message, expected) => {
  expect(withoutSecrets(new ApiError(400, { message }), PATH).message).toBe(expected);
});

test.each([
  'secrets "key" is forbidden: User "agent" cannot patch resource "secrets" in API group "" in the namespace "shop"',
  'secrets "key" is forbidden: exceeded quota: none, requested: secrets=1, used: secrets=0, limited: secrets=0',
  'namespaces "shop" not found',
  "etcdserver: request is too large",
])("%s is kept", (message) => {
  expect(withoutSecrets(new ApiError(403, { message }), PATH).message).toBe(message);
});

test("a validation error keeps its fields, and the reasons that hold no value", () => {
  const causes = [
    { field: "data", reason: "FieldValueForbidden", message: "Forbidden: field is immutable" },
    { field: "data[.dockercfg]", reason: "FieldValueInvalid", message: "Invalid value: invalid character 'h'" },
  ];
  const details = { name: "key", kind: "Secret", causes };
  const refusal = withoutSecrets(new ApiError(422, { message: 'Secret "key" is invalid: [h]', details }), PATH);
  expect(refusal.message).toBe(
    'Secret "key" is invalid: data: Forbidden: field is immutable, data[.dockercfg]: Invalid value: [hidden]',
  );
  expect([refusal.subject, isRejection(refusal)]).toEqual([{ name: "key", kind: "Secret" }, true]);
});

test("a refusal about another kind is left whole", () => {
  const refusal = new ApiError(400, { message: `${WEBHOOK}: no` });
  expect(withoutSecrets(refusal, "/api/v1/namespaces/secrets/configmaps/secrets")).toBe(refusal);
});
