import { InvalidArgumentError } from "commander";
import { expect, test } from "vitest";
import {
  checkedBy,
  collectList,
  formatAddress,
  parseCallRate,
  parseDialAddress,
  parseDurationMs,
  parseListenAddress,
} from "./flags.ts";

test.each([
  [":8080", "", 8080],
  ["hub.example.test:65535", "hub.example.test", 65_535],
  ["[::1]:0", "::1", 0],
])("reads and writes the address %s", (text, host, port) => {
  expect(parseListenAddress(text)).toEqual({ host, port });
  expect(formatAddress({ host, port })).toBe(text);
});

test.each(["", "8080", "hub", "hub:65536", "::1:80", "https://hub:443", ":80", "hub:0"])("cannot dial %j", (text) => {
  expect(() => parseDialAddress(text)).toThrow(InvalidArgumentError);
});

test.each([
  ["250ms", 250],
  ["1.5s", 1_500],
  ["1h30m", 5_400_000],
  ["7d", 604_800_000],
])("%s is %i ms", (text, ms) => expect(parseDurationMs(text)).toBe(ms));

test.each(["", "5", "0s", "-1s", "1h 30m", "1w", "1mo", "3651d"])("%j is no duration", (text) => {
  expect(() => parseDurationMs(text)).toThrow(InvalidArgumentError);
});

test("lists may be repeated or separated by commas", () => {
  expect(collectList(" b, ,c,", collectList("a"))).toEqual(["a", "b", "c"]);
});

test("a checked flag says what is wrong", () => {
  const parse = checkedBy((text) => (text ? undefined : "is empty"));
  expect(parse("a")).toBe("a");
  expect(() => parse("")).toThrow("It is empty.");
});

test.each(["0", "-1", "1.5", "many", ""])("%j is no rate of calls", (text) => {
  expect(() => parseCallRate(text)).toThrow("whole number");
});
