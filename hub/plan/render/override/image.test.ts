import * as fc from "fast-check";
import { expect, test } from "vitest";
import { overrideImage } from "./image.ts";

const SHA = `sha256:${"a".repeat(64)}`;
const OTHER = `sha256:${"b".repeat(64)}`;

test.each([
  ["nginx", "Registry", "replace", "mirror.io:5000/hub", "mirror.io:5000/hub/nginx"],
  ["team/web:1", "Registry", "add", "mirror.io", "mirror.io/team/web:1"],
  ["a.io/web", "Registry", "add", ".cn", "a.io.cn/web"],
  [`localhost/web:1@${SHA}`, "Registry", "remove", "ignored", `web:1@${SHA}`],
  ["[::1]:5000/web", "Repository", "add", "-arm", "[::1]:5000/web-arm"],
  ["a.io:5000/web", "Tag", "replace", "2", "a.io:5000/web:2"],
  ["web:1", "Tag", "add", "-slim", "web:1-slim"],
  ["web", "Tag", "add", "1", "web:1"],
  ["web:1", "Tag", "add", `@${SHA}`, `web:1@${SHA}`],
  [`web:1@${SHA}`, "Tag", "replace", "2", "web:2"],
  [`web:1@${SHA}`, "Tag", "replace", OTHER, `web@${OTHER}`],
  ["web:1", "Tag", "replace", `@${SHA}`, `web@${SHA}`],
  ["web:1", "Tag", "replace", `2@${SHA}`, `web:2@${SHA}`],
  [`web:1@${SHA}`, "Tag", "remove", undefined, "web"],
])("%s: %s %s %s", (image, component, operator, value, result) => {
  expect(overrideImage(image, { component, operator, value })).toBe(result);
});

test.each([
  ["web", "Tag", "add", "-slim", "valid tag"],
  ["web:1", "Tag", "replace", "", "valid tag"],
  ["web:1", "Tag", "replace", "2@", "valid tag"],
  [`web@${SHA}`, "Tag", "add", "abc", "no tag to add to"],
  ["web", "Registry", "replace", "https://a.io", "valid registry"],
  ["a.io/web", "Repository", "remove", undefined, "valid repository"],
  ["a.io/web", "Repository", "replace", "web:2", "valid repository"],
])("%s: %s %s %s is refused", (image, component, operator, value, message) => {
  expect(() => overrideImage(image, { component, operator, value })).toThrow(message);
});

test("a new registry or repository leaves the other components alone", () => {
  const registry = fc.constantFrom("", "a.io/", "localhost/", "host:5000/");
  const repository = fc.constantFrom("web", "team/web", "a/b.c/d");
  const version = fc.constantFrom("", ":5000", `@${SHA}`, `:v1@${SHA}`);
  const property = fc.property(registry, repository, version, (host, name, rest) => {
    const replace = (component, value) => overrideImage(host + name + rest, { component, operator: "replace", value });
    expect(replace("Registry", "b.io")).toBe(`b.io/${name}${rest}`);
    expect(replace("Repository", "x/y")).toBe(`${host}x/y${rest}`);
  });
  return fc.assert(property, { seed: 1 });
});
