import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { printable } from "../../kube/program/terminal.ts";
import { duration } from "../duration.ts";
import { serialise, Table } from "./output.ts";
import { COLOURED, PLAIN, styleFor } from "./text.ts";

const awkward = fc.string({ unit: fc.constantFrom(..."\u001b\u009b\u0085\u202e\u007f\n\r\t\\\"' :#-é😀a0") });

test("JSON and YAML give back any text, and hold nothing that a terminal obeys", () => {
  const text = fc.oneof(awkward, fc.constantFrom("no", "0644", "1e3", "~", "2025-01-01"));
  const property = fc.property(text, text, (key, value) => {
    const data = { labels: { [key]: value } };
    const [json, yaml] = [serialise(data, "json"), serialise(data, "yaml")];
    expect(JSON.parse(json)).toEqual(data);
    expect(parse(yaml)).toEqual(data);
    expect(parse(yaml, { version: "1.1" })).toEqual(data);
    for (const line of `${json}\n${yaml}`.split(/[\n\t]/)) expect(printable(line)).toBe(line);
  });
  return fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a table aligns its columns, marks empty cells, and keeps its widths", () => {
  const table = new Table();
  expect(
    table.lines([
      ["NAME", "ZONE"],
      ["a\n\u001b[2Jb", ""],
    ]),
  ).toEqual(["NAME      ZONE", "a\uFFFD\uFFFD[2Jb   <none>"]);
  expect(table.lines([["c", "d"]])).toEqual(["c         d"]);
});

test.each([
  [-3, "0s"],
  [119, "119s"],
  [120, "2m"],
  [7_200, "2h"],
  [172_799, "47h"],
  [172_800, "2d"],
])("%d seconds read as %s", (seconds, text) => expect(duration(seconds)).toBe(text));

test.each([
  [true, {}, COLOURED],
  [false, {}, PLAIN],
  [true, { NO_COLOR: "1" }, PLAIN],
  [true, { TERM: "dumb" }, PLAIN],
])("colour, where isTTY is %s and the environment %j", (isTTY, env, style) => {
  expect(styleFor({ isTTY }, env)).toBe(style);
});
