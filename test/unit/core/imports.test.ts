import { readdirSync, readFileSync } from "node:fs";
import { join, posix, relative } from "node:path";
import { whyImportIsForbidden } from "../../../scripts/import-rules";

const ROOT = join(__dirname, "../../..");
// Node loads the compiler in a fraction of the time that Jest's own loader takes.
const { preProcessFile } = process.getBuiltinModule("node:module").createRequire(__filename)("typescript");

const files = ["provider", "sdk", "cli", "sandbox", "testing", "scripts"].flatMap((folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => `${folder}/${name}`),
);

/** What each file imports from the repository: values and types, statically and on use. */
const specifiers = new Map<string, string[]>(
  files.map((file) => [
    file,
    preProcessFile(readFileSync(join(ROOT, file), "utf8"), true, true)
      .importedFiles.map(({ fileName }: any) => fileName)
      .filter((specifier: string) => specifier.startsWith(".")),
  ]),
);

function importsOf(file: string): string[] {
  return (specifiers.get(file) ?? []).flatMap((specifier) => {
    const path = posix.join(posix.dirname(file), specifier);
    return [`${path}.ts`, `${path}/index.ts`].find((candidate) => specifiers.has(candidate)) ?? [];
  });
}

function findCycles(starts: string[], next: (file: string) => string[]): string[] {
  const cycles: string[] = [];
  const visited = new Set<string>();
  const visit = (file: string, trail: string[]): void => {
    if (trail.includes(file)) cycles.push([...trail.slice(trail.indexOf(file)), file].join(" → "));
    if (visited.has(file)) return;
    visited.add(file);
    for (const imported of new Set(next(file))) visit(imported, [...trail, file]);
  };
  for (const file of starts) visit(file, []);
  return cycles;
}

describe("import cycles", () => {
  test("the search sees imports of types and on use, and tells a cycle from a diamond", () => {
    expect(importsOf("cli/status.ts")).toContain("provider/framework/commands/status.ts");
    expect(importsOf("provider/resources/queue/index.ts")).toContain("provider/resources/queue/hooks.ts");
    const graph: Record<string, string[]> = { a: ["b", "c"], b: ["d"], c: ["d", "e"], d: [], e: ["c"] };
    expect(findCycles(["a"], (file) => graph[file])).toEqual(["c → e → c"]);
  });

  test("provider/, sdk/ and cli/ have none", () => {
    const starts = files.filter((file) => /^(provider|sdk|cli)\//.test(file));
    expect(findCycles(starts, (file) => importsOf(file).filter((other) => starts.includes(other)))).toEqual([]);
  });
});

describe("the linter's import rules", () => {
  test.each([
    ["cli/status.ts", "../provider/resources/queue/amounts", /only through its cli.ts, its sdk.ts/],
    ["cli/status.ts", "../provider/resources/queue", /only through/],
    ["sdk/queue.ts", "../provider/dynamic/state", /sdk may not import provider\/dynamic/],
    ["sdk/queue.ts", "../provider/resources/queue/cli", /only through its sdk.ts/],
    ["sdk/queue.ts", "../provider/resources", /loads them all/],
    ["sdk/queue.ts", "../provider", /sdk may not import provider\/index/],
    ["sdk/queue.ts", "../sandbox", /sdk may not import sandbox/],
    ["scripts/generate.ts", "../provider/resources/tpu/node/schema", /only through/],
    ["provider/index.ts", "./resources/queue", /only through the list/],
    ["provider/dynamic/provider.ts", "../resources", /may not import provider\/resources/],
    ["provider/framework/guards.ts", "../resources/queue/sdk", /may not import provider\/resources/],
    ["provider/framework/operations/check.ts", "../../dynamic/state", /may not import provider\/dynamic/],
    ["provider/clients/ssh/dial.ts", "../../framework/effects", /may not import provider\/framework/],
    ["provider/common/json.ts", "../clients/kubernetes/objects", /may not import provider\/clients/],
    ["provider/resources/tpu/node/schema.ts", "../../queue/sdk", /may not import another/],
    ["provider/resources/tpu/hooks.ts", "..", /loads them all/],
    ["provider/resources/tpu/hooks.ts", "../../framework/operations/deploy", /framework's operations/],
    ["provider/resources/tpu/hooks.ts", "../../../cli/terminal", /may not import cli/],
  ])("%s may not import %s", (file, specifier, reason) => {
    expect(whyImportIsForbidden(file, specifier)).toMatch(reason);
  });

  test("the source keeps them", () => {
    const forbidden = [...specifiers].flatMap(([file, all]) =>
      all.filter((specifier) => whyImportIsForbidden(file, specifier)).map((specifier) => `${file}: ${specifier}`),
    );
    expect(forbidden).toEqual([]);
  });
});

describe("what is loaded", () => {
  const SLOW = [
    /^node_modules\/(zod|ssh2|@kubernetes|@google-cloud|@grpc|google-auth-library)\//,
    /^provider\/clients\/(kubernetes\/(client|transport|kubeconfig)|ssh\/session|gcp\/tpu-api)\./,
  ];

  /** The files of zod and of the clients that importing `file` loads. */
  async function slowModulesOf(file: string): Promise<string[]> {
    jest.resetModules();
    await import(join(ROOT, file));
    return Object.keys(require.cache)
      .map((path) => relative(ROOT, path).replace(/.*(?=node_modules\/)/, ""))
      .filter((path) => SLOW.some((pattern) => pattern.test(path)));
  }

  const sdkEntries = files.filter((file) => /^provider\/resources\/[^/]+\/sdk\.ts$/.test(file));
  const commands = ["review", "queues", "allocate", "repair", "status", "tpus", "convert", "crds"].map(
    (name) => `cli/${name}.ts`,
  );

  test.each([...sdkEntries, ...commands])("%s loads neither zod nor a client", async (file) => {
    expect((await slowModulesOf(file)).slice(0, 5)).toEqual([]);
  });

  test("the checks of a QueueTree do load zod, which is why they are an entry of their own", async () => {
    expect(await slowModulesOf("provider/resources/queue/sdk-tree.ts")).toContainEqual(expect.stringContaining("zod"));
  });
});
