import { succeeded } from "../../support/driver";
import { FaultyProxy } from "../../support/proxy";
import type { World } from "../../support/world";
import { ALAUDA, IMAGE, NEXT_IMAGE, Rack, tokensOf } from "./rack";

export const OPERATIONS = ["create", "update", "delete"] as const;

/**
 * Lets one operation make `writes` writes, and then either cuts it off and forgets its state, as a kill does, or loses
 * that write's reply. It then recovers, and audits. Returns whether the operation got as far as that write.
 */
export async function interrupt(world: World, operation: string, writes: number, how: "kill" | "lost reply") {
  const rack = await Rack.pooled(world, 2);
  const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
  const stack = world.driver();
  const program = (more = {}) => [
    rack.machine("worker", { cluster: { kubeconfig: proxy.kubeconfig, installCrds: true }, ...more }),
  ];
  const wanted = { create: program(), update: program({ version: "v1.34.4", allowWipe: true }), delete: [] }[
    operation
  ]!;
  try {
    if (operation !== "create") succeeded(await stack.up(program()));
    const saved = [...stack.state];
    let made = 0;
    proxy.fault = ({ isWrite }) => {
      if (how === "kill" && made >= writes) return 418;
      return isWrite && ++made === writes && how === "lost reply" ? "lose-reply" : undefined;
    };
    const outcome = await stack.up(wanted);
    proxy.fault = () => undefined;
    if (how === "kill") {
      stack.state.clear();
      for (const [name, resource] of saved) stack.state.set(name, resource);
      succeeded(await stack.refresh());
      // Pulumi's recovery ends in an `up`, also after a delete.
      if (operation === "delete") {
        succeeded(await stack.up(program()));
        expect(await holdings(world, rack)).toEqual(ONE_MACHINE);
      }
      succeeded(await stack.up(wanted));
    } else {
      succeeded(outcome);
    }

    const installs = operation === "update" ? [IMAGE, NEXT_IMAGE] : [IMAGE];
    if (operation !== "delete") expect([await rack.installs(0), await rack.installs(1)]).toEqual([installs, []]);
    expect(await holdings(world, rack)).toEqual(operation === "delete" ? NOTHING : ONE_MACHINE);
    return made >= writes;
  } finally {
    await proxy.stop();
  }
}

const NOTHING = { hosts: [], nodes: [], tokens: 0, leases: [], slots: undefined, available: 2 };

const ONE_MACHINE = { ...NOTHING, hosts: ["Allocated"], nodes: ["schedulable"], available: 1 };

async function holdings(world: World, { name }: { name: string }) {
  const { items } = JSON.parse(await world.kubectl(["get", "machineinventories,nodes,mip", "-o", "json"]));
  const own = (kind: string) =>
    items.filter((item: any) => item.kind === kind && `${item.metadata.name}-`.startsWith(`${name}-`));
  const [pool] = own("MachineInventoryPool");
  return {
    hosts: own("MachineInventory")
      .map(({ metadata }: any) => metadata.annotations[`${ALAUDA}allocation-state`])
      .filter((state: any) => state && state !== "Available"),
    nodes: own("Node").map(({ spec }: any) => (spec.unschedulable ? "cordoned" : "schedulable")),
    tokens: (await tokensOf(world, name)).length,
    leases: (await world.list("leases"))
      .map(({ metadata }) => metadata.name)
      .filter((lease) => lease.startsWith(`compute-fleet.node.${name}-`)),
    slots: pool?.metadata.annotations["compute-fleet/rollout"],
    available: pool?.status.available,
  };
}
