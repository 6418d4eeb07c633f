import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import ts from "typescript";
import { shell, useScratch } from "../../support/installed";
import { ROOT } from "../../support/stack";

const scratch = useScratch();
const pages = ["README.md", ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`)];
const textOf = (path: string) => readFileSync(join(ROOT, path), "utf8");

test("every TypeScript block of the docs, and every example, compiles against the built package", async () => {
  symlinkSync(join(ROOT, "node_modules"), join(scratch, "node_modules"));
  mkdirSync(join(scratch, "docs"));
  const blocks = pages.flatMap((page) =>
    [...textOf(page).matchAll(/^( *)```ts\n([^]*?)^\1```/gm)].map(([, , code = ""], index) => {
      // A block may take these imports for granted.
      const imports = { fleet: '* as fleet from "pulumi-compute-fleet"', pulumi: '* as pulumi from "@pulumi/pulumi"' };
      const missing = Object.entries(imports).filter(([name]) => !code.includes(`* as ${name} `));
      const path = join(scratch, `${page}.${index + 1}.mts`);
      writeFileSync(path, `${missing.map(([, what]) => `import ${what};`).join(" ")} ${code}\nexport {};`);
      return path;
    }),
  );
  const examples = readdirSync(join(ROOT, "examples")).map((name) => join(ROOT, "examples", name, "index.ts"));
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: "nodenext",
    target: "es2022",
    types: ["node", "jest"],
  };
  writeFileSync(join(scratch, "tsconfig.json"), JSON.stringify({ compilerOptions, files: [...blocks, ...examples] }));
  expect(blocks.length).toBeGreaterThan(5);
  expect(await shell(scratch, join(ROOT, "node_modules/.bin/tsc"))).toBe("");
});

test.each(pages)("the links of %s lead somewhere", (page) => {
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
