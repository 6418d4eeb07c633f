import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import ts from "typescript";
import { useScratch } from "../../support/installed";
import { compilePrograms, pagesOf, readPrograms } from "../../support/programs";
import { ROOT } from "../../support/stack";

const scratch = useScratch();
const textOf = (path: string) => readFileSync(join(ROOT, path), "utf8");

test("every TypeScript block of the docs, and every example, compiles against the built package", async () => {
  const programs = readPrograms(ROOT);
  expect(Object.keys(programs)).toEqual(expect.arrayContaining(["README.md.1", "docs/queue.md.1", "examples/cluster"]));
  expect(await compilePrograms(programs, scratch)).toBe("");
});

const PAGES = [...pagesOf(ROOT), "CHANGELOG.md"];
const proseOf = (page: string) => textOf(page).replace(/^( *)```[^]*?^\1```/gm, "");

/** A page's links within the repository, with paths from its root. */
const linksOf = (page: string) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, target, anchor]) => ({
    path: target ? join(dirname(page), target) : page,
    anchor,
  }));

/** The anchors that GitHub gives to a page's headings. */
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading = ""]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each(PAGES)("the links of %s lead somewhere", (page) => {
  const dead = linksOf(page).filter(
    ({ path, anchor }) => !existsSync(join(ROOT, path)) || (anchor !== undefined && !anchorsOf(path).includes(anchor)),
  );
  expect(dead).toEqual([]);
});

test("every page is linked from the README, or from a page that the README links", () => {
  const linkedFrom = (page: string) => linksOf(page).flatMap(({ path }) => (PAGES.includes(path) ? path : []));
  const linked = linkedFrom("README.md").filter((page) => page !== "CHANGELOG.md");
  const reached = new Set(["README.md", "CHANGELOG.md", ...linked, ...linked.flatMap(linkedFrom)]);
  expect(PAGES.filter((page) => !reached.has(page))).toEqual([]);
});

test("every public argument has a doc comment", () => {
  const undocumented: string[] = [];
  for (const name of readdirSync(join(ROOT, "dist/sdk"), { recursive: true }) as string[]) {
    if (!name.endsWith(".d.ts")) continue;
    const file = ts.createSourceFile(name, textOf(`dist/sdk/${name}`), ts.ScriptTarget.Latest, true);
    const visit = (node: ts.Node, owner: string) => {
      if (ts.isPropertySignature(node) && ts.getJSDocCommentsAndTags(node).length === 0)
        undocumented.push(`${owner}.${node.name.getText()}`);
      node.forEachChild((child) => visit(child, owner));
    };
    for (const statement of file.statements) {
      if (ts.isInterfaceDeclaration(statement) && statement.name.text.endsWith("Args"))
        visit(statement, statement.name.text);
    }
  }
  expect(undocumented).toEqual([]);
});
