import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Command } from "commander";
import { documentsOf } from "../../client/cli/manifests/documents.ts";
import type { Customization } from "../../kube/api/customization.ts";
import { Runner } from "../../kube/kinds/lua/runner.ts";
import { Sandbox } from "../../kube/kinds/lua/sandbox.ts";
import { Scripts } from "../../kube/kinds/lua/scripts.ts";
import { loadWasm } from "../../kube/kinds/lua/wasm.ts";
import { messageOf } from "../../kube/meta/errors.ts";
import { reportFailure } from "../bootstrap/progress.mjs";
import { type Case, compare, resultsOf, type Subject } from "./cases.ts";

const BUNDLED = "pkg/resourceinterpreter/default/thirdparty/resourcecustomizations";

function read<T>(file: string): T[] {
  return documentsOf(readFileSync(file, "utf8")).flatMap(({ value }) => (value ? [value as T] : []));
}

function problemsOf(subject: Subject, test: Case): string[] {
  try {
    return compare(test, resultsOf(subject, test));
  } catch (error) {
    return [messageOf(error)];
  }
}

async function check(checkout: string): Promise<void> {
  const files = globSync(join(checkout, BUNDLED, "*/*/*/customizations.yaml")).sort();
  if (files.length === 0) throw new Error(`no customizations in ${join(checkout, BUNDLED)}`);
  const sandbox = new Sandbox(await loadWasm());
  const [scripts, runner] = [new Scripts(sandbox), new Runner(sandbox)];
  const count = { cases: 0, differing: 0, unchecked: 0 };
  for (const file of files) {
    const tests = globSync(join(dirname(file), "testdata/*.yaml")).flatMap((each) => read<Case>(each));
    for (const customization of read<Customization>(file)) {
      const { rules, errors } = scripts.compile(customization);
      if (errors[0]) throw errors[0];
      const { target, customizations } = customization.spec;
      for (const test of tests) {
        const problems = problemsOf({ rules, runner, scripts: customizations }, test);
        count.cases++;
        if (problems.length === 0) {
          if (!test.output) count.unchecked++;
          continue;
        }
        count.differing++;
        console.log([`${target.apiVersion} ${target.kind}, ${test.operation}: ${test.name}`, ...problems].join("\n  "));
      }
    }
  }
  const { cases, differing, unchecked } = count;
  const agreeing = `${cases - differing - unchecked} agree, ${unchecked} ran and state no result`;
  console.log(`${files.length} customizations, ${cases} cases: ${agreeing}, ${differing} differ`);
  if (differing > 0) process.exitCode = 1;
}

await new Command("node hack/karmada/check.ts")
  .description("Runs the Lua customizations that Karmada bundles against its own test data, and lists each difference.")
  .argument("<checkout>", "a checkout of Karmada's source")
  .action(check)
  .parseAsync()
  .catch(reportFailure);
