import { createHash } from "node:crypto";
import type { Declared } from "../../support/driver";
import type { World } from "../../support/world";

export const ALAUDA = "baremetal.alauda.io/";
export const IMAGE = "images.test/baremetal-base-image:v1.34.3";
export const NEXT_IMAGE = "images.test/baremetal-base-image:v1.34.4";

export const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");
export const decoded = (base64: string) => Buffer.from(base64, "base64").toString();
export const conditionsOf = (object: any) =>
  Object.fromEntries(object.status.conditions.map((c: any) => [c.type, `${c.status} ${c.reason}`]));

/** The bootstrap tokens of the machines whose names begin with `prefix`. */
export async function tokensOf(world: World, prefix: string): Promise<any[]> {
  const { items } = JSON.parse(await world.kubectl(["get", "secrets", "-n", "kube-system", "-o", "json"]));
  return items.filter(({ data }: any) => data?.description && decoded(data.description).includes(`/${prefix}-`));
}

let racks = 0;

/** Simulated hosts that no other test uses, with a stack for their pool. */
export class Rack {
  readonly name = `rack${++racks}`;
  readonly poolStack;
  hosts: string[] = [];

  private constructor(private readonly world: World) {
    this.poolStack = world.driver();
  }

  /** Registers the hosts, without a pool. */
  static async of(world: World, size: number, options: object = {}) {
    const rack = new Rack(world);
    rack.hosts = Array.from({ length: size }, (_, index) => `${rack.name}-host${index}`);
    await Promise.all(rack.hosts.map((host) => world.sandbox.elemental.addInventory(host, options)));
    return rack;
  }

  static async pooled(world: World, size: number, { pool = {}, ...options }: any = {}) {
    const rack = await Rack.of(world, size, options);
    expect((await rack.poolStack.up([rack.pool(pool)])).errors).toEqual([]);
    return rack;
  }

  pool({ members = this.hosts, ...more }: any = {}): Declared {
    const machineInventories = members.map((member: any) => (typeof member === "string" ? { name: member } : member));
    const args = { cluster: { installCrds: true }, spec: { clusterName: "prod", machineInventories }, ...more };
    return { className: "MachineInventoryPool", name: this.name, args };
  }

  args(more: object = {}) {
    const spec = { machineInventoryPoolRef: { name: this.name } };
    return { cluster: { installCrds: true }, version: "v1.34.3", spec, ...more };
  }

  machine(name: string, more: object = {}): Declared {
    return { className: "BaremetalMachine", name: `${this.name}-${name}`, args: this.args(more) };
  }

  /** A stack of one machine. */
  stack(name = "worker") {
    const machine = this.world.driver().resource("BaremetalMachine", `${this.name}-${name}`);
    return { ...machine, name: `${this.name}-${name}`, object: () => this.world.get("bmm", `${this.name}-${name}`) };
  }

  /** Alauda's annotations on a host, without their prefix. */
  async annotations(index: number) {
    const { annotations = {} } = (await this.world.get("machineinventory", this.hosts[index]!)).metadata;
    const own = Object.entries(annotations).filter(([key]) => key.startsWith(ALAUDA));
    return Object.fromEntries(own.map(([key, value]) => [key.slice(ALAUDA.length), value]));
  }

  annotate(index: number, changes: Record<string, string | null>) {
    const annotations = Object.fromEntries(Object.entries(changes).map(([key, value]) => [ALAUDA + key, value]));
    return this.world.patch("machineinventory", this.hosts[index]!, { metadata: { annotations } });
  }

  async planSecret(index: number) {
    const inventory = await this.world.get("machineinventory", this.hosts[index]!);
    return this.world.get("secret", inventory.status.plan.secretRef.name);
  }

  async counts() {
    const { conditions, ...counts } = (await this.world.get("mip", this.name)).status;
    return Object.fromEntries(Object.entries(counts).filter(([, count]) => count !== 0));
  }

  report(index: number) {
    return this.world.sandbox.elemental.inspect(this.hosts[index]!);
  }

  async installs(index: number) {
    return (await this.report(index)).runs.flatMap((run) => run.installed ?? []);
  }

  tokens() {
    return tokensOf(this.world, this.name);
  }

  /** Runs the `kubectl` lines of a message, as its reader would. */
  async follow(message: string) {
    const commands = message.match(/kubectl .*/g) ?? [];
    expect(commands).not.toEqual([]);
    for (const command of commands)
      expect(await this.world.sandbox.run("sh", ["-c", command])).toMatchObject({ code: 0 });
  }
}

/** The most hosts that were ever between the start of an installation and their Node's return, the first one aside. */
export async function mostDownAtOnce(rack: Rack) {
  const reports = await Promise.all(rack.hosts.map((_, index) => rack.report(index)));
  const outages = reports.flatMap(({ runs, joins }) =>
    runs
      .filter((run) => run.installed)
      .map((run, index) => ({ from: run.startedAt, to: joins[index]?.at ?? Infinity }))
      .slice(1),
  );
  return Math.max(
    ...outages.map(({ from }) => outages.filter((other) => other.from <= from && from < other.to).length),
  );
}

/** A pod on a simulated Node, and if asked a budget that forbids its eviction. Unless `bare`, it has a controller. */
export async function runPod(world: World, node: string, { pinned = false, bare = false } = {}) {
  // The garbage collector leaves alone an owner of a kind that the cluster does not serve.
  const controller = { apiVersion: "example.test/v1", kind: "Trainer", name: node, uid: "1", controller: true };
  const metadata = { name: node, labels: { on: node } };
  await world.apply(
    {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { ...metadata, ownerReferences: bare ? [] : [controller] },
      spec: { nodeName: node, containers: [{ name: "main", image: "none" }] },
    },
    ...(pinned
      ? [
          {
            apiVersion: "policy/v1",
            kind: "PodDisruptionBudget",
            metadata,
            spec: { minAvailable: 1, selector: { matchLabels: metadata.labels } },
          },
        ]
      : []),
  );
  await world.kubectl(["wait", "--for", "condition=Ready", `pod/${node}`, "--timeout", "120s"]);
}
