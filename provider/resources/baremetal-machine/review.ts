import type { Reviewer } from "../../framework/commands/review";
import { allocationOf, INVENTORY, type Inventory, providerIdOf, UNCLAIMED, withAllocation } from "./inventory";

export const reviewers: Reviewer[] = [
  {
    className: "BaremetalMachine",
    countHosts: () => 1,
    findNode: ({ name }, nodes) =>
      [...nodes.values()].find(({ spec }) => spec?.providerID === providerIdOf({ metadata: { name } })),
    // A deleted machine has given its host back, so that no longer keeps the inventory pool in use.
    afterDeletes(kind, object, isDeleted) {
      const name = kind.kind === INVENTORY.kind && allocationOf(object).machine;
      const isFreed = name && isDeleted({ name, namespace: object.metadata.namespace });
      return isFreed ? withAllocation(object as Inventory, UNCLAIMED) : object;
    },
  },
];
