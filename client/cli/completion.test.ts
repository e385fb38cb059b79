import { Command } from "commander";
import { expect, test } from "vitest";
import { addCompletionCommand, offered, suggest } from "./completion.ts";
import { addGetCommand } from "./get/get.ts";
import { addTokenCommands } from "./token.ts";

const program = new Command("towline").option("-n, --namespace <name>");
for (const add of [addGetCommand, addTokenCommands, addCompletionCommand]) add(program, new AbortController().signal);

test.each([
  ["", ["get", "token", "completion"]],
  ["-n get t", ["token"]],
  ["token ", ["create", "list", "delete"]],
  ["get --n", ["--no-headers", "--namespace"]],
  ["get works -o y", ["yaml"]],
  ["get works --output=y", ["--output=yaml"]],
  ["get works --output = y", ["yaml"]],
  ["completion z", ["zsh"]],
  ["completion zsh ", []],
])("%j completes to %j", (line, words) => {
  const suggestion = suggest(program, line.split(" "));
  expect(offered(suggestion.words, suggestion)).toEqual(words);
});

test.each([
  ["get -w ", { wanted: "kind" }],
  [
    "-n shop get works --cluster=east w",
    { wanted: "name", args: ["works"], flags: { namespace: "shop", cluster: "east" } },
  ],
  ["get works --cluster =", { wanted: "cluster", partial: "" }],
])("%j needs a look-up", (line, expected) => expect(suggest(program, line.split(" "))).toMatchObject(expected));

test("a name that a shell would interpret is not offered", () => {
  const names = ["role/$(id)", "role/a b", "role/a;b", "role/a\nb", "role/system:view"];
  expect(offered(names, { partial: "role/", lead: "" })).toEqual(["role/system:view"]);
});
