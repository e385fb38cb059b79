import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseJson } from "../../meta/json.ts";
import { createLibrary } from "./library.ts";
import { LIMITS, Sandbox, ScriptFailure } from "./sandbox.ts";
import { loadWasm } from "./wasm.ts";

/** Only the test of the time limit may depend on how busy the machine is. */
const sandbox = new Sandbox(await loadWasm(), { ...LIMITS, timeMs: 15_000 });
const library = createLibrary(() => Date.parse("2026-03-04T05:06:07Z"));

function run(body: string, arg?: unknown, on = sandbox) {
  const outcome = on.run({ script: `function F(x)\n${body}\nend`, name: "F", args: [arg], models: [arg], library });
  return outcome instanceof ScriptFailure ? outcome : outcome[0];
}

describe("values", () => {
  test.each([
    '{"z":[],"a":{},"m":[[],{}]}',
    '{"gone":null,"list":[1,null,2],"nulls":[null],"only":{"a":null}}',
    '{"big":9007199254740993,"least":-9223372036854775808,"half":0.5,"huge":1e+300}',
    '{"text":"\ufeffa\\u0000é😀","__proto__":{"1":"one"},"":""}',
  ])("%s comes back as it was", (json) => {
    expect(JSON.stringify(run("return x", parseJson(json)))).toBe(json);
  });

  test("so does any object", () => {
    const property = fc.property(fc.json({ maxDepth: 4, stringUnit: "grapheme" }), (json) => {
      const value = { value: JSON.parse(json) };
      expect(JSON.stringify(run("return x", value))).toBe(JSON.stringify(value));
    });
    fc.assert(property, { seed: 20, numRuns: 200 });
  });

  test.each([
    ["a new empty table is left out", "x.b = {} return x", { a: 1 }, { a: 1 }],
    ["an emptied list is left out", "table.remove(x.a) return x", { a: [1], b: 1 }, { b: 1 }],
    ["a copy of an empty table keeps its type", "return { a = {}, b = {} }", { a: [], b: {} }, { a: [], b: {} }],
    ["a moved one does too", "return { c = x.a }", { a: [] }, { c: [] }],
    ["a null reads as nil", "return x.a == nil and #x.b", { a: null, b: [null, 1] }, 1],
  ])("%s", (_, body, arg, result) => expect(run(body, arg)).toEqual(result));

  test.each([
    ["local t = {} t.t = t return t", "holds itself"],
    ["return { 1, a = 2 }", "both names and numbers"],
    ["return { [1] = 1, [3] = 3 }", "gaps"],
    ["return { [true] = 1 }", "a key must be"],
    ["return { f = F }", "a function"],
    ["return 0 / 0", "NaN"],
    ["local t = { ('x'):rep(1000) } for i = 1, 40 do t = { t, t } end return t", "larger than 3 MiB"],
  ])("refuses the result of %s", (body, message) => expect(String(run(body))).toContain(message));
});

test.each([
  ["10 / 2 .. 'Gi'", "5Gi"],
  ["tostring(2 ^ 31) .. ' ' .. 1 / 4", "2147483648 0.25"],
  ["string.format('%d%% %s %05.1f %d', 2.7, 4 / 2, 1.25, -2.7)", "2% 2 001.2 -2"],
  ["('%d'):format(7 / 2)", "3"],
  ["select('#', unpack({ 1, 2 })) + table.getn({ 1 }) + table.maxn({ [4] = 1 })", 7],
  ["math.pow(2, 3) + math.mod(7, 4) + math.log10(100)", 13],
  ["tonumber(nil) == nil and tonumber('3') == 3.0", true],
  ["os.date('!%Y-%m-%dT%H:%M:%SZ') .. os.date(' %H', 3600)", "2026-03-04T05:06:07Z 01"],
  ["os.time() - os.time({ year = 2026, month = 3, day = 4, hour = 5 })", 367],
])("as in Karmada's Lua 5.1, %s is %s", (expression, value) => expect(run(`return ${expression}`)).toBe(value));

test.each(["pairs(x)", "next, x"])("%s visits keys in order, and lets them be cleared", (iterator) => {
  const body = `x[2] = 0 x[1] = 0 local s = '' for k in ${iterator} do s = s .. k x[k] = nil x.d = nil end return s`;
  expect(run(body, { c: 1, a: 1, d: 1, b: 1 })).toBe("12abc");
});

describe("the sandbox", () => {
  test.each(["io", "debug", "package", "coroutine", "os.getenv", "os.execute", "os.exit", "os.clock", "string.dump"])(
    "has no %s",
    (name) => expect(run(`return ${name} == nil`)).toBe(true),
  );

  test.each(["load", "loadstring", "dofile", "setmetatable", "getmetatable", "collectgarbage"])(
    "refuses %s",
    (name) => {
      expect(run(`${name}('')`)).toMatchObject({ message: `${name} is not available to scripts`, line: 2 });
    },
  );

  test("keeps nothing from one call to the next", () => {
    const body =
      "n = (n or 0) + 1 local upper = string.upper string.upper = nil return upper('a') .. n .. math.random(1e9)";
    const first = run(body);
    expect(first).toMatch(/^A1\d+$/);
    expect(run(body)).toBe(first);
  });

  test.each([
    ["\nreturn x.a.b", 3, "attempt to index a nil value"],
    ["\n\nerror('no\\nway')", 4, "no way"],
    ["error({})", 2, "not a string"],
    ["\nfor _ in pairs(x.a) do end", 3, "table expected, got nil"],
    ["\nreturn string.format('%d', {})", 3, "number expected"],
    ["require('io')", 2, "module 'io' not found"],
    ["\nif then", 3, "unexpected symbol"],
  ])("gives the line of %j", (body, line, message) => {
    expect(run(body, {})).toMatchObject({ line, message: expect.stringContaining(message), limit: undefined });
  });

  test.each([
    ["while true do end", "instructions"],
    ["while true do pcall(function() while true do end end) end", "instructions"],
    ["xpcall(error, function() while true do end end)", "instructions"],
    ["pcall(string.rep, 'x', 2 ^ 30)", "memoryBytes"],
    ["local s = 'x' while true do s = s .. s end", "memoryBytes"],
  ])("stops %s", (body, limit) => {
    expect(run(`\n${body}`)).toMatchObject({ limit, line: 3 });
    expect(run("return x", 1)).toBe(1);
  });

  test("survives recursion without end, in Lua and through C", () => {
    expect(run("return 1 + F(x)")).toBeInstanceOf(ScriptFailure);
    expect(run("return (('a'):gsub('a', F))")).toBeInstanceOf(ScriptFailure);
    expect(run("return x", 1)).toBe(1);
  });

  test("stops a pattern that backtracks", async () => {
    const timed = new Sandbox(await loadWasm());
    const body = "\nreturn pcall(string.find, ('a'):rep(200), ('.-'):rep(20) .. 'b')";
    expect(run(body, undefined, timed)).toMatchObject({ limit: "timeMs", line: 3 });
    expect(run("return x", 1, timed)).toBe(1);
  });

  test("does not wear out from abandoned calls", async () => {
    const brief = new Sandbox(await loadWasm(), { ...LIMITS, instructions: 1_000, timeMs: 15_000 });
    // Each level holds a buffer on the C stack, so together these calls would overrun it several times.
    const body = "while x > 20 do end string.gsub('a', 'a', function() F(x + 1) end)";
    for (let call = 0; call < 300; call++) expect(run(body, 0, brief)).toMatchObject({ limit: "instructions" });
    expect(run("return x .. 1", "a", brief)).toBe("a1");
  });
});

describe("the kube library", () => {
  const kube = (call: string, arg?: unknown) => run(`return require('kube').${call}`, arg);

  test.each([
    ["resourceAdd('500m', '1', nil)", "1500m"],
    ["resourceAdd('1Gi', '512Mi')", "1536Mi"],
    ["resourceAdd('0', '1G', '1000M')", "2G"],
    ["resourceAdd('1e3', '1k')", "2e3"],
    ["resourceAdd()", "0"],
    ["getResourceQuantity('250m')", 0.25],
    ["getResourceQuantity('2Gi')", 2 ** 31],
    ["getResourceQuantity(nil)", 0],
    ["accuratePodRequirements({})", undefined],
    ["getPodDependencies({}, 'shop')", undefined],
  ])("%s is %s", (call, value) => expect(kube(call)).toBe(value));

  test.each([
    ["resourceAdd('lots')", "not a quantity"],
    ["getResourceQuantity('-1')", "negative"],
    ["accuratePodRequirements(nil)", "must be a pod template"],
  ])("%s fails", (call, message) => {
    expect(run(`local result = require('kube').${call}`)).toMatchObject({
      line: 2,
      message: expect.stringContaining(message),
    });
  });

  test("reads a pod template", () => {
    const resources = { limits: { cpu: 1, memory: "1Gi" }, requests: { cpu: "250m" } };
    const spec = {
      nodeSelector: { disk: "ssd" },
      serviceAccountName: "web",
      containers: [{ resources }, { resources }],
    };
    expect(kube("accuratePodRequirements(x)", { spec })).toEqual({
      resourceRequest: { cpu: "500m", memory: "2Gi" },
      nodeClaim: { nodeSelector: { disk: "ssd" } },
    });
    expect(kube("getPodDependencies(x, nil)", { spec })).toEqual([
      { apiVersion: "v1", kind: "ServiceAccount", namespace: "default", name: "web" },
    ]);
  });
});
