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

test.each(pagesOf(ROOT))("the links of %s lead somewhere", (page) => {
  const targets = [...textOf(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target = ""]) => target);
  expect(targets.filter((target) => !existsSync(join(ROOT, dirname(page), target)))).toEqual([]);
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
