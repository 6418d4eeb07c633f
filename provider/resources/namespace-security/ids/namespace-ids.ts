import { quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import { type Allocation, ALLOCATION_PARTS } from "./allocation";
import { canonicalLabel } from "./mcs";
import { type Block, blocksMentioned, formatBlock, overlap } from "./uids";

/** A namespace's annotations, with every ID and the label that they could be taken to mean. */
export interface NamespaceIds {
  name: string;
  values: Partial<Allocation>;
  /** Its user and group IDs. */
  blocks: Block[];
  label?: string;
}

export function parseNamespaceIds(name: string, values: Partial<Allocation>): NamespaceIds {
  const blocks = [...blocksMentioned(values.uidRange), ...blocksMentioned(values.supplementalGroups)];
  return { name, values, blocks, label: values.mcs && canonicalLabel(values.mcs.trim()) };
}

/** Makes a check that refuses `values` if another namespace shares an ID or the label. They are `pins`, or follow from them. */
export function makeOverlapCheck(
  pins: Partial<Allocation>,
  values: Partial<Allocation>,
): (other: NamespaceIds) => Diagnostic | undefined {
  const parts = ALLOCATION_PARTS.map((part) => ({ part, ...parseNamespaceIds("", { [part]: values[part] }) }));
  return (other) => {
    for (const { part, blocks, label } of parts) {
      const shared = other.blocks.find((theirs) => blocks.some((mine) => overlap(mine, theirs)));
      if (!shared && !(label && label === other.label)) continue;
      const clash = `${quote(values[part])}, which ${shared ? `overlaps the block ${formatBlock(shared)}` : "is the label"} of namespace ${quote(other.name)}`;
      return pins[part]
        ? error(["spec", part], `spec.${part} is ${clash}. Pin another value, or none.`)
        : error(["spec", "uidRange"], `spec.uidRange comes with ${clash}. Pin another value in spec.${part}.`);
    }
    return undefined;
  };
}
