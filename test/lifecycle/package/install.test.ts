import {
  appendFileSync,
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { newProject, pack, PEERS, QUIETLY, shell, useScratch } from "../../support/installed";
import { ROOT, Stack } from "../../support/stack";
import { useSandbox } from "../../support/world";

const scratch = useScratch();
let tarball: string;
let files: string[];
beforeAll(async () => void ({ tarball, files } = await pack(scratch)));

/** Deploys the main example with the project's own `compute-fleet`, and asks `kubectl` what became of it. */
async function expectMainExampleRuns(project: string, ...executable: [string, ...string[]]) {
  const script =
    "pulumi stack init dev && pulumi up --yes --skip-preview && kubectl get upmachinepool,bmm,tpunodes,queues,ns -o name";
  const output = await shell(project, ...executable, "sandbox", "--", "sh", "-c", script);
  for (const name of ["io/gpu", "io/worker-0", "com/trainer", "ai/research", "namespace/research"])
    expect(output).toContain(name);
}

test("the tarball holds the compiled package, the roles, the README and the changelog, and nothing else", () => {
  expect(
    files.filter((path) => !/^dist\/(sdk|provider|cli|sandbox|testing)\/.*\.(js|d\.ts)$/.test(path)).sort(),
  ).toEqual([
    "CHANGELOG.md",
    "README.md",
    "package.json",
    "rbac/deployer.yaml",
    "rbac/previewer.yaml",
    "rbac/templates/team.yaml",
  ]);
});

test("publint and attw find nothing wrong with the tarball", async () => {
  expect(await shell(ROOT, "npx", "--no", "--", "publint", "run", "--strict", tarball)).toContain("All good");
  expect(await shell(ROOT, "npx", "--no", "--", "attw", "--no-definitely-typed", tarball)).toContain(
    "No problems found",
  );
});

describe("installed from the tarball", () => {
  const world = useSandbox();
  const QUEUE = (name: string) => `new Queue("${name}", { cluster: { installCrds: true } });`;
  const project = join(scratch, "npm");
  const [, commands = ""] =
    /## In your own project\s+```sh\n([^]*?)```/.exec(readFileSync(join(ROOT, "README.md"), "utf8")) ?? [];
  const [installation = "", story = ""] = commands.split(/npx compute-fleet sandbox.*\n/);
  beforeAll(async () => {
    mkdirSync(join(project, "manifests"), { recursive: true });
    copyFileSync(tarball, join(project, basename(tarball)));
    copyFileSync(join(ROOT, "test/fixtures/fleet.yaml"), join(project, "manifests/fleet.yaml"));
    await shell(
      project,
      "sh",
      "-ec",
      `export npm_config_ignore_scripts=true npm_config_prefer_offline=true npm_config_audit=false\n${installation}`,
    );
  });

  test("the README takes a new user through convert, preview, up, status, a change and destroy", async () => {
    const change = `sed -i 's/limit: 16/limit: 24/' index.ts; pulumi up; kubectl get queue research -o 'jsonpath=limit={.spec.resources.gpu.limit}'`;
    const script = `export PULUMI_SKIP_CONFIRMATIONS=true\n${story.replace("pulumi destroy", `${change}\n$&`)}`;
    const output = await shell(project, "npx", "compute-fleet", "sandbox", "--", "sh", "-ec", script);
    expect(output).toMatch(
      /\+ 6 to create[^]*\+ 6 created[^]*Queue +vision +Active +infra\/dev[^]*~ 1 updated[^]*limit=24[^]*- 6 deleted/,
    );
    expect(output).not.toContain("entry point");
  });

  function programIn(folder: string, program: string, manifest: object = {}) {
    const stack = new Stack(world.sandbox, join(project, folder), folder);
    stack.writeFile("Pulumi.yaml", "name: fleet\nruntime: { name: nodejs, options: { typescript: false } }\n");
    stack.writeFile("package.json", JSON.stringify({ name: folder, main: "index.js", ...manifest }));
    stack.writeFile("index.js", program);
    return stack;
  }

  test("it runs the main example under `npx compute-fleet sandbox -- pulumi up`", async () => {
    cpSync(join(ROOT, "examples/cluster"), project, {
      recursive: true,
      filter: (path) => !path.endsWith("package.json"),
    });
    const output = await shell(
      project,
      "npx",
      "compute-fleet",
      "sandbox",
      "--",
      "pulumi",
      "up",
      "--yes",
      "--skip-preview",
    );
    expect(output).toMatch(/uidRange\s*: "1000000000\/10000"/);
    expect(output).toContain("+ 9 created");
  });

  test("it works from an ES module", async () => {
    const stack = programIn("esm", `import { Queue } from "pulumi-compute-fleet";\n${QUEUE("esm")}`, {
      type: "module",
    });
    await stack.up();
    expect(await world.get("queues", "esm")).toBeDefined();
    await stack.destroy();
    expect(await world.get("queues", "esm")).toBeUndefined();
  });

  test("after an upgrade into a workspace's symlink, a preview shows no change and destroy runs the new code", async () => {
    const stack = programIn("upgraded", `const { Queue } = require("pulumi-compute-fleet");\n${QUEUE("upgraded")}`);
    await stack.up();

    const [installed, linked] = [join(project, "node_modules/pulumi-compute-fleet"), join(project, "packages/fleet")];
    const evidence = join(scratch, "new-code-ran");
    mkdirSync(join(project, "packages"));
    renameSync(installed, linked);
    symlinkSync(linked, installed);
    const stub = join(linked, "dist/sdk/stub.js");
    writeFileSync(stub, readFileSync(stub, "utf8").replace("Object.assign", "/* compiled otherwise */ Object.assign"));
    appendFileSync(
      join(linked, "dist/provider/index.js"),
      `const remove = exports.provider.delete;
       exports.provider.delete = (...args) => (require("fs").writeFileSync(${JSON.stringify(evidence)}, ""), remove(...args));`,
    );

    await stack.preview("--expect-no-changes");
    await stack.destroy();
    expect([existsSync(evidence), await world.get("queues", "upgraded")]).toEqual([true, undefined]);
    await stack.up();
    expect(await world.get("queues", "upgraded")).toBeDefined();
  });

  afterAll(() => rmSync(project, { recursive: true }));
});

test("it works under pnpm", async () => {
  const project = newProject(scratch, "pnpm");
  const pnpm = join(ROOT, "node_modules/.bin/pnpm");
  await shell(project, pnpm, "add", "--prefer-offline", "--ignore-scripts", tarball, ...PEERS);
  await expectMainExampleRuns(project, pnpm, "exec", "compute-fleet");
});

test("it builds itself when installed from a git URL", async () => {
  const project = newProject(scratch, "git");
  await shell(project, "npm", "install", ...QUIETLY, `git+file://${ROOT}`, ...PEERS);
  await expectMainExampleRuns(project, "npx", "compute-fleet");
});
