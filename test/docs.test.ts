import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../hack/checkout.mjs";

const PAGES = globSync(["*.md", "docs/**/*.md"], { cwd: ROOT });

const proseOf = (page: string) => readFileSync(join(ROOT, page), "utf8").replace(/^```.*?^```/gms, "");

/** As GitHub makes them from the headings. */
function anchorsOf(page: string) {
  const headings = proseOf(page).match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

/** The relative links of a page, with their paths from the root. */
function linksOf(page: string) {
  const targets = proseOf(page).match(/(?<=\]\()(?!https?:)[^)]+/g) ?? [];
  return targets.map((target) => {
    const [path, anchor] = target.split("#");
    return { target, path: path ? join(dirname(page), path) : page, anchor };
  });
}

test.each(PAGES)("every link of %s resolves", (page) => {
  const broken = linksOf(page).filter(
    ({ path, anchor }) => !existsSync(join(ROOT, path)) || (anchor && !anchorsOf(path).includes(anchor)),
  );

  expect(broken.map(({ target }) => target)).toEqual([]);
});

test("the index links to every page of the docs", () => {
  const listed = ["docs/README.md", ...linksOf("docs/README.md").map(({ path }) => path)];

  expect(PAGES.filter((page) => page.startsWith("docs/") && !listed.includes(page))).toEqual([]);
});

test("every page that the code or a chart names exists", () => {
  const files = globSync("{agent,charts,client,hack,hub,kube,test}/**/*.{ts,mjs,yaml,txt,tpl,json}", { cwd: ROOT });
  const named = files.flatMap((file) => readFileSync(join(ROOT, file), "utf8").match(/docs\/[\w/-]+\.md/g) ?? []);

  expect(PAGES).toEqual(expect.arrayContaining(named));
});
