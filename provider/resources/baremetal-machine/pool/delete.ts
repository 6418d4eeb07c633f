import type { Effect } from "../../../framework/effects";
import type { DeleteRequest, Plan, ReadContext } from "../../../framework/hooks";
import { allocationOf, type Inventory } from "../inventory";
import { listInventoryMetadata } from "../snapshot";
import type { PoolStep } from "./plan";
import type { InventoryPoolTypes } from "./schema";

type PoolDeleteRequest = DeleteRequest<InventoryPoolTypes>;

/** The hosts that have the pool's annotation. */
export async function observeDelete(context: ReadContext<PoolDeleteRequest>): Promise<Inventory[]> {
  const { args, store } = context.request;
  if (store !== "cluster") return [];
  const inventories = await listInventoryMetadata(context.kube, args.metadata.namespace);
  return inventories.filter((inventory) => allocationOf(inventory).pool === args.metadata.name);
}

/** A machine goes on running without its pool, but could never get a host again. */
export function planDelete({ mode, store }: PoolDeleteRequest, members: Inventory[] = []): Plan<PoolStep> {
  const effects = members.flatMap((member): Effect[] => {
    const { machine } = allocationOf(member);
    if (!machine) return [];
    const target = { kind: "BaremetalMachine", name: machine, detail: `on ${member.metadata.name}` };
    return [{ verb: "deny", target, loss: true }];
  });
  const steps: PoolStep[] = mode === "direct" && store === "cluster" ? [{ action: "unannotateMembers" }] : [];
  return { steps: [...steps, { action: "deleteObject", effects }] };
}
