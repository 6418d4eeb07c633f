import { qualifiedName } from "../../clients/kubernetes/objects";
import { FleetError } from "../../common/errors";
import { quote } from "../../common/text";
import { type Mock, mockReady } from "../../framework/mock";
import { type MachineTypes, poolRefOf } from "./machine/schema";
import type { InventoryPoolTypes } from "./pool/schema";

export const mockInventoryPool: Mock<InventoryPoolTypes> = () => (args) => {
  const total = args.spec.machineInventories.length;
  const counts = { total, available: total, allocated: 0, reprovisioning: 0, preparing: 0, unavailable: 0 };
  return { status: { ...counts, conditions: [mockReady("MembersValid")] } };
};

/** Takes the first free host of its pool. A pool that the program does not declare has a host for every machine. */
export const mockBaremetalMachine: Mock<MachineTypes> = () => {
  const claims = new Map<string, number>();
  return (args, program) => {
    const ref = poolRefOf(args);
    const index = claims.get(qualifiedName(ref)) ?? 0;
    claims.set(qualifiedName(ref), index + 1);
    const hosts = program.find<InventoryPoolTypes["args"]>("MachineInventoryPool", ref)?.spec.machineInventories;
    const host = hosts ? hosts[index] : { name: `${ref.name}-${index + 1}`, hostname: undefined };
    if (!host) {
      throw new FleetError(
        `spec.machineInventoryPoolRef.name is ${quote(ref.name)}, which has no free host. Add one to the pool, or remove a machine.`,
      );
    }
    return {
      status: {
        phase: "Running",
        ready: true,
        machineInventoryRef: { name: host.name },
        addresses: [{ type: "Hostname", address: host.hostname ?? host.name }],
        conditions: [mockReady("NodeReady")],
      },
    };
  };
};
