// The generated pages of docs/reference: the kinds from their schemas, the programs from their help, and the charts
// from their values.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isMap, parseDocument, type Scalar, type YAMLMap } from "yaml";
import type { KindDefinition } from "../../kube/api/crd.ts";
import { outputOf } from "../bootstrap/child.mjs";
import { DIST_DIR, ROOT } from "../checkout.mjs";
import { build } from "./build.ts";
import { type BundleName, bundleFile } from "./bundles.ts";

/** The part of JSON Schema that the pages show. */
interface Schema {
  readonly type?: string;
  readonly enum?: readonly string[];
  readonly default?: unknown;
  readonly description?: string;
  readonly required?: readonly string[];
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema | false;
  readonly items?: Schema;
  readonly $ref?: string;
  readonly "x-kubernetes-int-or-string"?: true;
}

type Row = readonly [name: string, type: string, byDefault: string, description: string];
type Values = YAMLMap<Scalar<string>, unknown>;

/** Everything in a page from this line on is generated. What stands above it is written by hand. */
const MARK = "<!-- The rest of this page is written by `npm run generate`. -->";

/** Each page's whole text, by path. */
export async function referencePages(): Promise<Map<string, string>> {
  await build();
  const pages = {
    resources: await kinds(),
    commands: await help("towline"),
    flags: [...(await help("towline-hub")), ...(await help("towline-agent"))],
    values: ["hub", "agent"].flatMap(values),
  };
  return new Map(
    Object.entries(pages).map(([name, blocks]) => {
      const path = `docs/reference/${name}.md`;
      return [path, `${read(path).split(MARK)[0]}${[MARK, ...blocks].join("\n\n")}\n`];
    }),
  );
}

async function kinds(): Promise<string[]> {
  const files = globSync(join(ROOT, "kube/api/*.ts")).filter((file) => !file.endsWith(".test.ts"));
  const exported = (await Promise.all(files.map((file) => import(file)))).flatMap(Object.values);
  const order = ({ apiVersion, namespaced, kind }: KindDefinition): string => `${apiVersion} ${!namespaced} ${kind}`;
  const all: KindDefinition[] = [...new Set(exported)].filter((each) => each?.plural && each.schema);
  const shown = new Map<object, string>();
  return all
    .sort((a, b) => order(a).localeCompare(order(b), "en"))
    .flatMap(({ kind, apiVersion, namespaced, shortNames, schema }) => {
      const facts = [code(apiVersion), namespaced ? "namespaced" : "cluster-scoped", ...(shortNames ?? []).map(code)];
      return [
        `## ${kind}`,
        `${schema.description} (${facts.join(", ")})`,
        table(fields(kind, schema as Schema, "", shown)),
      ];
    });
}

/** A row for each field. `shown` says where each structure was first listed, so that a later use only points there. */
function fields(kind: string, parent: Schema, prefix: string, shown: Map<object, string>): Row[] {
  return Object.entries(parent.properties ?? {}).flatMap(([name, field]) => {
    const path = prefix + name;
    const inner = field.items ?? field;
    const earlier = inner.properties && shown.get(inner.properties);
    if (inner.properties && !earlier) shown.set(inner.properties, `[${kind}](#${kind.toLowerCase()})'s ${code(path)}`);
    const byDefault = parent.required?.includes(name) ? "required" : code(JSON.stringify(field.default));
    const description = [field.description, earlier && `Its fields are those of ${earlier}.`].filter(Boolean).join(" ");
    const below = earlier ? [] : fields(kind, inner, `${path}${field.items ? "[]" : ""}.`, shown);
    return [[path, typeOf(field), byDefault, description], ...below];
  });
}

/** The help of a command, and of each one below it. The flags that they all take are shown only at the top. */
async function help(program: BundleName, ...path: string[]): Promise<string[]> {
  const whole = await outputOf(process.execPath, [bundleFile(DIST_DIR, program), ...path, "--help"]);
  const text = whole.replace(/^Global Options:\n(.+\n)+\n?/m, "").trim();
  const blocks = [`## ${[program, ...path].join(" ")}`, `\`\`\`text\n${text}\n\`\`\``];
  const commands = /^Commands:\n(.+\n?)+/m.exec(text)?.[0].match(/(?<=^ {2})(?!help\b)[\w-]+/gm) ?? [];
  for (const name of commands) blocks.push(...(await help(program, ...path, name)));
  return blocks;
}

function values(chart: string): string[] {
  const root = JSON.parse(read(`charts/${chart}/values.schema.json`));
  const rows = (map: Values, parent: Schema, prefix: string): Row[] =>
    map.items.flatMap(({ key, value }, index) => {
      const declared = parent.properties?.[key.value] ?? {};
      const schema: Schema = declared.$ref ? root.definitions[declared.$ref.replace("#/definitions/", "")] : declared;
      // The parser gives the comment above a map's first key to the map.
      const comment = (key.commentBefore ?? (index === 0 && map.commentBefore)) || "";
      const path = prefix + key.value;
      const isGroup = isMap(value) && !value.flow && schema.properties;
      const byDefault = isGroup ? "" : code(JSON.stringify(value));
      const row: Row = [path, typeOf(schema), byDefault, comment.replace(/\s+/g, " ").trim()];
      return isGroup ? [...(comment ? [row] : []), ...rows(value as Values, schema, `${path}.`)] : [row];
    });
  const { contents } = parseDocument(read(`charts/${chart}/values.yaml`));
  return [`## The ${chart} chart`, table(rows(contents as unknown as Values, root, ""))];
}

function typeOf(schema: Schema): string {
  if (schema.enum) return schema.enum.filter(Boolean).map(code).join(", ");
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  if (schema.additionalProperties) return `map of ${typeOf(schema.additionalProperties)}`;
  return schema.type ?? (schema["x-kubernetes-int-or-string"] ? "integer or string" : "any");
}

function table(rows: readonly Row[]): string {
  const lines = rows.map(([name, ...rest]) => [code(name), ...rest].map(escaped));
  const header = ["Name", "Type", "Default", "Description"];
  return [header, header.map(() => "---"), ...lines].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function escaped(text: string): string {
  return text.replace(/[|<]/g, "\\$&");
}

function code(text: string | undefined): string {
  return text ? `\`${text}\`` : "";
}

function read(path: string): string {
  return readFileSync(join(ROOT, path), "utf8");
}
