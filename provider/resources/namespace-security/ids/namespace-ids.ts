import { quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import { type Allocation, ALLOCATION_PARTS } from "./allocation";
import { canonicalLabel } from "./mcs";
import { isAllShared } from "./shared-groups";
import { type Block, blocksMentioned, formatBlock, overlap } from "./uids";

/** A namespace's annotations, with every ID and the label that they could be taken to mean. */
export interface NamespaceIds {
  name: string;
  values: Partial<Allocation>;
  /** Its user and group IDs, the shared ones included. */
  blocks: Block[];
  /** Those that no other namespace should have. */
  unshared: Block[];
  sharedGroups: readonly number[];
  label?: string;
}

export function parseNamespaceIds(
  name: string,
  values: Partial<Allocation>,
  sharedGroups: readonly number[] = [],
): NamespaceIds {
  const groups = blocksMentioned(values.supplementalGroups).filter((block) => !isAllShared(block, sharedGroups));
  const unshared = [...blocksMentioned(values.uidRange), ...groups];
  const blocks = [...unshared, ...sharedGroups.map((id) => ({ start: id, end: id }))];
  return { name, values, blocks, unshared, sharedGroups, label: values.mcs && canonicalLabel(values.mcs.trim()) };
}

/**
 * Makes a check that refuses `values` if another namespace shares the label, or an ID but for `sharedGroups`. They are
 * `pins`, or follow from them.
 */
export function makeOverlapCheck(
  pins: Partial<Allocation>,
  values: Partial<Allocation>,
  sharedGroups?: readonly number[],
): (other: NamespaceIds) => Diagnostic | undefined {
  const parts = ALLOCATION_PARTS.map((part) => ({
    part,
    ...parseNamespaceIds("", { [part]: values[part] }, sharedGroups),
  }));
  return (other) => {
    for (const { part, unshared, label } of parts) {
      const shared = other.blocks.find((theirs) => unshared.some((mine) => overlap(mine, theirs)));
      if (!shared && !(label && label === other.label)) continue;
      const clash = `${quote(values[part])}, which ${shared ? `overlaps the block ${formatBlock(shared)}` : "is the label"} of namespace ${quote(other.name)}`;
      const orShare =
        part === "supplementalGroups" ? " If the group is meant to be shared, list it in spec.sharedGroups." : "";
      return pins[part]
        ? error(["spec", part], `spec.${part} is ${clash}. Pin another value, or none.${orShare}`)
        : error(["spec", "uidRange"], `spec.uidRange comes with ${clash}. Pin another value in spec.${part}.`);
    }
    return undefined;
  };
}
