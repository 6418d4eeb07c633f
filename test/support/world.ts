import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Sandbox, SandboxOptions } from "../../sandbox";
import { Driver } from "./driver";
import { Reader, type Where } from "./reader";
import { ROOT, Stack } from "./stack";

// The built package, whose child processes are files that Node can run.
const built: typeof import("../../sandbox") = createRequire(__filename)("pulumi-compute-fleet/sandbox");

/** One sandbox, with `kubectl` as the independent witness of what the package did. */
export class World {
  sandbox!: Sandbox;
  reader?: Reader;
  private stacks = 0;

  /** A stack for the real CLI. The program is JavaScript. */
  stack(program = "") {
    return Stack.create(this.sandbox, this.nextName()).write(program);
  }

  example(name: string) {
    return Stack.ofExample(this.sandbox, name, this.nextName());
  }

  /** A stack for the in-process driver. It cannot reach a sandbox that has hosts. */
  driver() {
    return new Driver(this.nextName());
  }

  /** Runs the built `compute-fleet`. */
  cli(args: string[], options?: Parameters<Sandbox["run"]>[2]) {
    return this.sandbox.run(process.execPath, [join(ROOT, "dist/cli/main.js"), ...args], options);
  }

  async kubectl(args: string[], input?: string) {
    const { code, stdout, stderr } = await this.sandbox.run("kubectl", args, { input });
    if (code !== 0) throw new Error(`kubectl ${args.join(" ")}: ${stderr}`);
    return stdout;
  }

  /** The object with its managed fields, or `undefined`. */
  async get(kind: string, name: string, where: Where = {}): Promise<any> {
    const answer = await this.reader?.get(kind, name, where);
    if (answer) return answer.object;
    const json = await this.kubectl([
      "get",
      kind,
      name,
      "--ignore-not-found",
      "--show-managed-fields",
      "-o",
      "json",
      ...flags(where),
    ]);
    return json.trim() ? JSON.parse(json) : undefined;
  }

  async list(kind: string): Promise<any[]> {
    const objects = await this.reader?.list(kind);
    if (objects) return objects;
    const { items } = JSON.parse(await this.kubectl(["get", kind, "--all-namespaces", "-o", "json"]));
    // Asked for several kinds, kubectl 1.30 can give an empty list as an item.
    return items.filter((item: any) => !item.kind.endsWith("List"));
  }

  apply(...objects: object[]) {
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items: objects });
    return this.kubectl(["apply", "--server-side", "--force-conflicts", "-f", "-"], list);
  }

  patch(kind: string, name: string, patch: object, where: Where = {}) {
    return this.kubectl(["patch", kind, name, "--type", "merge", "-p", JSON.stringify(patch), ...flags(where)]);
  }

  /** Installs CRDs from files, as an operator would. */
  async installCrds(...paths: string[]) {
    const files = paths.flatMap((path) => ["-f", path]);
    await this.kubectl(["apply", "--server-side", "--force-conflicts", ...files]);
    await eventually(() => this.kubectl(["wait", "--for", "condition=Established", ...files]));
  }

  /** Fails unless the installed CRD takes an object and its status under strict validation, with nothing pruned. */
  async expectAccepted(object: any) {
    const { apiVersion, kind, metadata, status, ...body } = object;
    const { namespace, labels, annotations } = metadata;
    const copy = {
      apiVersion,
      kind,
      metadata: { name: `accepted-${this.nextName()}`, namespace, labels, annotations },
      ...body,
    };
    const strictly = ["--validate=strict", "-o", "json", "-f", "-"];
    const created = JSON.parse(await this.kubectl(["create", ...strictly], JSON.stringify(copy)));
    try {
      expect(created).toMatchObject(body);
      if (!status) return;
      const written = await this.kubectl(
        ["replace", "--subresource=status", ...strictly],
        JSON.stringify({ ...created, status }),
      );
      expect(JSON.parse(written).status).toEqual(status);
    } finally {
      await this.kubectl(["delete", "--wait=false", "-f", "-"], JSON.stringify(copy));
    }
  }

  private nextName() {
    return `s${++this.stacks}`;
  }
}

function flags({ namespace, subresource }: Where) {
  return [...(namespace ? ["--namespace", namespace] : []), ...(subresource ? ["--subresource", subresource] : [])];
}

/** Starts a sandbox for the enclosing suite, and makes it the ambient cluster and TPU service of this process. */
export function useSandbox(options: SandboxOptions = {}) {
  const world = new World();
  beforeAll(async () => {
    // Hosts run the version that the tests' programs name, whatever the environment asks for.
    const hasHosts = Boolean(options.hosts) || options.inventories !== undefined;
    world.sandbox = await built.startSandbox({ ...(hasHosts && { kubernetesVersion: "1.34.3" }), ...options });
    world.reader = new Reader(world.sandbox);
    // One test checks the types of all the examples, and those of installed projects are checked as they run.
    world.sandbox.env.PULUMI_NODEJS_TRANSPILE_ONLY = "true";
    // With hosts, these addresses mean something only inside the lab.
    if (world.sandbox.hosts.length > 0) return;
    process.env.KUBECONFIG = world.sandbox.env.KUBECONFIG;
    process.env.TPU_EMULATOR_HOST = world.sandbox.env.TPU_EMULATOR_HOST;
  }, 30 * 60_000);
  afterAll(() => world.sandbox?.stop());
  return world;
}

/** A suite that needs hosts. Where they cannot run it says why, and in CI that is a failure. */
export function describeWithHosts(title: string, body: () => void) {
  const obstacle = built.whyNoHosts();
  if (obstacle) test.skip(`${title} (${obstacle})`, () => undefined);
  else describe(title, body);
}

/** Repeats `attempt` until it no longer throws. */
export async function eventually<T>(attempt: () => Promise<T>, timeoutMs = 120_000): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (let pauseMs = 100; ; pauseMs = Math.min(pauseMs * 1.5, 1000)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(pauseMs);
    }
  }
}
