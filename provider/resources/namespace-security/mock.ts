import { FleetError } from "../../common/errors";
import type { Mock } from "../../framework/mock";
import { type Allocation, pinsOf, withDerivedValues } from "./ids/allocation";
import { makeOverlapCheck, type NamespaceIds, parseNamespaceIds } from "./ids/namespace-ids";
import { parseSettings } from "./ids/settings";
import { blockAt, blockCount, formatBlock } from "./ids/uids";
import type { NamespaceSecurityTypes } from "./schema";

/** Hands out the lowest block that is free, as in a cluster that has no other namespaces. */
export const mockNamespaceSecurity: Mock<NamespaceSecurityTypes> = () => {
  const taken: NamespaceIds[] = [];
  let next = 0;
  return ({ metadata, spec }) => {
    const settings = parseSettings(spec.allocator);
    const pins = pinsOf(spec);
    while (!pins.uidRange) {
      if (next >= blockCount(settings.uids)) {
        throw new FleetError(
          `spec.allocator.uidRange is "${spec.allocator.uidRange}", which has no free block. Raise its end.`,
        );
      }
      const block = withDerivedValues({ uidRange: formatBlock(blockAt(settings.uids, next++)) }, settings);
      if (!taken.some(makeOverlapCheck({}, block))) pins.uidRange = block.uidRange;
    }
    const allocation = withDerivedValues(pins, settings) as Allocation;
    taken.push(parseNamespaceIds(metadata.name, allocation));
    return { status: allocation, privateState: { allocation } };
  };
};
