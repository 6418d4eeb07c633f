import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { Sandbox, startSandbox } from "pulumi-compute-fleet/sandbox";
import { ROOT } from "../../support/stack";
import { descendantsOf, folderWith, output, stillRunning, until } from "./support";

const PLAIN_ERRORS = "node_modules/pulumi-compute-fleet/dist/sandbox/plain-errors.js";

let sandbox: Sandbox;
beforeAll(async () => {
  sandbox = await startSandbox({ inventories: 2 });
});
afterAll(() => sandbox?.stop());

const kubectl = (line: string) => output(sandbox.run("kubectl", line.split(" ")));

describe("the cluster", () => {
  test("has the version that the sandbox reports, and enforces RBAC", async () => {
    expect(JSON.parse(await kubectl("get --raw /version")).gitVersion).toContain(`v${sandbox.kubernetesVersion}`);
    const stranger = await sandbox.run("kubectl", ["get", "secrets", "--as", "stranger"]);
    expect(stranger).toMatchObject({ code: 1, stderr: expect.stringContaining("Forbidden") });
  });

  test("accepts a bootstrap token and signs cluster-info with it", async () => {
    const fields = ["token-id=abcdef", "token-secret=0123456789abcdef"];
    const uses = ["usage-bootstrap-signing=true", "usage-bootstrap-authentication=true"];
    const literals = [...fields, ...uses].map((each) => `--from-literal=${each}`).join(" ");
    await kubectl(
      `-n kube-system create secret generic bootstrap-token-abcdef --type=bootstrap.kubernetes.io/token ${literals}`,
    );
    await until("the signature", async () =>
      (await kubectl("-n kube-public get configmap cluster-info -o yaml --as system:anonymous")).includes(
        "jws-kubeconfig-abcdef",
      ),
    );
    expect(await kubectl("auth whoami --token abcdef.0123456789abcdef")).toContain("system:bootstrap:abcdef");
  });

  test("lets go of volumes and claims, whose finalizers need a controller", async () => {
    const [accessModes, size] = [["ReadWriteOnce"], { storage: "1Gi" }];
    const items = [
      { kind: "PersistentVolume", spec: { accessModes, capacity: size, hostPath: { path: "/unused" } } },
      { kind: "PersistentVolumeClaim", spec: { accessModes, resources: { requests: size } } },
    ].map((item) => ({ apiVersion: "v1", metadata: { name: "data" }, ...item }));
    const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    await output(sandbox.run("kubectl", ["create", "-f", "-"], { input }));
    await kubectl("delete pv/data pvc/data --timeout=2m");
    expect(await kubectl("get pv,pvc -o name")).toBe("");
  });

  test("keeps its address and data when the API server restarts", async () => {
    const apiServer = () => descendantsOf(process.pid).filter((each) => each.endsWith(" kube-apiserver"));
    await kubectl("create configmap kept --from-literal=a=b");
    const before = apiServer();
    await sandbox.restartApiServer();
    expect(apiServer()).toHaveLength(1);
    expect(apiServer()).not.toEqual(before);
    expect(await kubectl("get configmap kept -o jsonpath={.data.a}")).toBe("b");
  });
});

describe("the simulations", () => {
  test("Elemental's hosts are in the cluster, and its controls answer and fail as if they were local", async () => {
    await sandbox.elemental.addInventory("extra", undefined);
    expect((await kubectl("get machineinventories -o jsonpath={.items[*].metadata.name}")).split(" ")).toEqual([
      "extra",
      "inventory-1",
      "inventory-2",
    ]);
    await expect(sandbox.elemental.reboot("missing")).rejects.toThrow('no simulated host "missing"');
  });

  test("the TPU emulator listens where the environment says", async () => {
    const [host, port] = sandbox.env.TPU_EMULATOR_HOST!.split(":");
    const socket = connect(Number(port), host);
    await once(socket, "connect");
    socket.destroy();
    expect(await sandbox.tpu.nodes()).toStrictEqual([]);
  });
});

describe("Pulumi", () => {
  /** Only `@pulumi/pulumi` is visible, through a link, as under pnpm. */
  function project(files: Record<string, string>, env: NodeJS.ProcessEnv = {}) {
    const cwd = folderWith(files);
    mkdirSync(join(cwd, "node_modules/@pulumi"), { recursive: true });
    symlinkSync(join(ROOT, "node_modules/@pulumi/pulumi"), join(cwd, "node_modules/@pulumi/pulumi"));
    if (env.NODE_OPTIONS === "") symlinkSync(ROOT, join(cwd, "node_modules/pulumi-compute-fleet"));
    return (line: string) => sandbox.run("pulumi", line.split(" "), { cwd, env });
  }

  test("deploys and destroys a TypeScript program named by main, with its config and no warning", async () => {
    const pulumi = project({
      "package.json": "{}",
      "Pulumi.yaml": "name: typed\nruntime: nodejs\nmain: infra/program.ts\n",
      "infra/program.ts": `
        import * as pulumi from "@pulumi/pulumi";
        const provider = { create: async (inputs: object) => ({ id: "made", outs: inputs }) };
        class Thing extends pulumi.dynamic.Resource {}
        export const id = new Thing(provider, "thing", {}).id;
        export const word: string = new pulumi.Config().require("word");`,
    });
    await output(pulumi("stack init dev"));
    const up = await output(pulumi("up --yes --skip-preview --config word=hello"));
    expect(up).toMatch(/id *: "made"\s+word: "hello"/);
    expect(up).not.toContain("warning");
    expect(await output(pulumi("destroy --yes --skip-preview"))).toContain("2 deleted");
  });

  test("previews an ES module without TypeScript, and shows its error once", async () => {
    const pulumi = project({
      "package.json": '{ "type": "module" }',
      "Pulumi.yaml":
        "name: plain\nruntime: { name: nodejs, options: { typescript: false, nodeargs: --no-warnings } }\n",
      "index.js": `
        import * as pulumi from "@pulumi/pulumi";
        const typescript = process.env.PULUMI_NODEJS_TYPESCRIPT === "true";
        throw new pulumi.RunError(["seen", pulumi.runtime.isDryRun(), typescript, process.execArgv].join(" "));`,
    });
    await output(pulumi("stack init dev"));
    const { code, stdout, stderr } = await pulumi("preview");
    expect(code).not.toBe(0);
    expect(stdout).toContain("seen true false --no-warnings");
    expect(stdout + stderr).not.toContain("exit code");
  });

  // Colouring the stack would take some 2 GB, so with little memory it ends the program before any message.
  test.each([
    ["in the sandbox", "", {}],
    ["with the option that the docs give", ` --require ./${PLAIN_ERRORS}`, { NODE_OPTIONS: "" }],
  ])("shows where a program throws, with little memory: %s", async (_, nodeargs, env) => {
    const pulumi = project(
      {
        "package.json": "{}",
        "Pulumi.yaml": `name: typo${nodeargs.length}\nruntime: { name: nodejs, options: { typescript: false, nodeargs: --max-old-space-size=200${nodeargs} } }\n`,
        "index.js": 'new (require("@pulumi/pulumi").ComponentResource)("a:b:C", "");',
      },
      env,
    );
    await output(pulumi("stack init dev"));
    const { stdout } = await pulumi("preview");
    expect(stdout).toMatch(/Missing resource name[^]*index\.js:1/);
  });
});

describe("run", () => {
  test("passes arguments, input, folder and variables on as they are, and returns the exit code", async () => {
    const script = 'cat; echo " $1 $EXTRA $PWD $COMPUTE_FLEET_HOSTS"; echo oops >&2; exit 7';
    const options = { input: "in", cwd: sandbox.directory, env: { EXTRA: "extra" } };
    expect(await sandbox.run("sh", ["-c", script, "sh", "$(id) 'é'"], options)).toEqual({
      code: 7,
      stdout: `in $(id) 'é' extra ${sandbox.directory} []\n`,
      stderr: "oops\n",
    });
  });

  test("kills a command that outlasts its time, with its children", async () => {
    const pidFile = join(sandbox.directory, "pid");
    const running = sandbox.run("sh", ["-c", 'sleep 600 & echo $! > "$0"; wait', pidFile], { timeoutMs: 2000 });
    await expect(running).rejects.toThrow("sh was killed after 2s");
    await until("the child's end", () => stillRunning([readFileSync(pidFile, "utf8").trim()]).length === 0);
  });

  test("names a program that does not exist", async () => {
    await expect(sandbox.run("no-such-program")).rejects.toThrow("Cannot run no-such-program");
  });
});

test("stop ends every process and removes the folder, and nothing starts afterwards", async () => {
  sandbox.spawn("sleep", ["600"]);
  const started = descendantsOf(process.pid);
  for (const name of ["etcd", "sleep"]) expect(started.join()).toContain(name);
  await Promise.all([sandbox.stop(), sandbox.stop()]);
  expect(stillRunning(started)).toEqual([]);
  expect(existsSync(sandbox.directory)).toBe(false);
  await expect(sandbox.run("true")).rejects.toThrow("The sandbox has been stopped.");
  await expect(sandbox.tpu.nodes()).rejects.toThrow("The sandbox has been stopped.");
});
