// The programs that a copy of this repository shows its users, and workloads to go with them.
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { shell } from "./installed";
import { ROOT, type Stack } from "./stack";
import type { World } from "./world";

const WORKLOADS = JSON.stringify(join(__dirname, "workloads.js"));

export const pagesOf = (root: string) => [
  "README.md",
  ...readdirSync(join(root, "docs"), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

/** The code blocks of a page that are in one language. */
export function readBlocks(page: string, language: string, root = ROOT) {
  const block = new RegExp(`^( *)\`\`\`${language}\\n([^]*?)^\\1\`\`\``, "gm");
  return [...readFileSync(join(root, page), "utf8").matchAll(block)].map(([, , code = ""]) => code);
}

/** The TypeScript blocks of the pages and the examples, under names such as `docs/queue.md.2` and `examples/tpu`. */
export function readPrograms(root: string): Record<string, string> {
  const textOf = (...path: string[]) => readFileSync(join(root, ...path), "utf8");
  const blocks = pagesOf(root).flatMap((page) =>
    readBlocks(page, "ts", root).map((code, index) => {
      // A block may take these imports for granted.
      const imports = { fleet: '* as fleet from "pulumi-compute-fleet"', pulumi: '* as pulumi from "@pulumi/pulumi"' };
      const missing = Object.entries(imports).filter(([name]) => !code.includes(`* as ${name} `));
      return [`${page}.${index + 1}`, `${missing.map(([, what]) => `import ${what};`).join(" ")} ${code}`];
    }),
  );
  const examples = readdirSync(join(root, "examples")).map((name) => [
    `examples/${name}`,
    textOf("examples", name, "index.ts"),
  ]);
  return Object.fromEntries([...blocks, ...examples]);
}

/** Compiles programs against the built package, to `NAME.js` in `directory`. It rejects with the compiler's errors. */
export async function compilePrograms(programs: Record<string, string>, directory: string) {
  symlinkSync(join(ROOT, "node_modules"), join(directory, "node_modules"));
  const files = Object.entries(programs).map(([name, code]) => {
    // Only an ES module may await at its top level.
    const path = join(directory, `${name}.${/^(const .* = )?await /m.test(code) ? "mts" : "ts"}`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, code);
    return path;
  });
  const compilerOptions = {
    strict: true,
    skipLibCheck: true,
    module: "nodenext",
    target: "es2022",
    types: ["node", "jest"],
  };
  writeFileSync(join(directory, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
  return shell(directory, join(ROOT, "node_modules/.bin/tsc"));
}

/** The program with `workloads.js` in place of `@pulumi/kubernetes`. */
export const withoutKubernetesPlugin = (code: string) =>
  `// @ts-nocheck\n${code.replace('"@pulumi/kubernetes"', WORKLOADS)}`;

/** Where workloads go. All but `nodeName` are logical names in the program. */
interface Placement {
  tenant?: string;
  queue?: string;
  pool?: string;
  /** The pool that founds their cluster. */
  masters?: string;
  /** The pods depend on this machine, and are bound to the Node `nodeName`. */
  machine?: string;
  nodeName?: string;
}

/** Adds a Deployment, a Job, a bare pod, a Secret and a ConfigMap to the program of an example. */
export function addWorkloads(world: World, stack: Stack, placement: Placement) {
  const image = world.sandbox.hosts.length > 0 ? world.sandbox.lab.workloadImage : "none";
  const code = readFileSync(join(stack.directory, "index.ts"), "utf8");
  const call = `workloads.declareWorkloads(${JSON.stringify({ image, ...placement })});`;
  stack.writeFile("index.ts", withoutKubernetesPlugin(`const workloads = require(${WORKLOADS});\n${code}${call}\n`));
  return stack;
}
