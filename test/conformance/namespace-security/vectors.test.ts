import {
  ALLOCATION_ANNOTATIONS,
  isSameValue,
  withDerivedValues,
} from "../../../provider/resources/namespace-security/ids/allocation";
import * as mcs from "../../../provider/resources/namespace-security/ids/mcs";
import {
  defaultMcsAllocation,
  OPENSHIFT_DEFAULTS,
  parseSettings,
} from "../../../provider/resources/namespace-security/ids/settings";
import * as uids from "../../../provider/resources/namespace-security/ids/uids";
import { podSecurityContext } from "../../../provider/resources/namespace-security/security-context";
import { describeConformance, vectors } from "../../support/conformance";

function must<T>(value: T | undefined): T {
  if (value === undefined) throw new Error("refused");
  return value;
}

const uidRange = (text: string) => must(uids.parseUidRange(text));
const mcsRange = (text: string) => must(mcs.parseMcsRange(text));
const ranges = (text: string) => must(uids.parseBlocks(text)).map(({ start, end }) => [start, end]);
const labelOf = (input: any) =>
  defaultMcsAllocation(input.uidRange, input.mcsRange, input.labelsPerProject)(input.block);

/** `allocate` and `repair` need a cluster, and are in ledger.test.ts. */
const operations: Record<string, (input: any) => object> = {
  parseBlock: ({ text }) => {
    const block = must(uids.parseBlock(text));
    return { ...block, text: uids.formatBlock(block) };
  },
  parseUidRange: ({ text }) => ({ blocks: uids.blockCount(uidRange(text)), text: uids.formatUidRange(uidRange(text)) }),
  blockOffset: (input) => ({
    offset: uids.indexOf(uidRange(input.uidRange), must(uids.parseBlock(input.block))) ?? null,
  }),
  blockAt: (input) => {
    const range = uidRange(input.uidRange);
    const block = uids.blockAt(range, input.offset);
    return { block: uids.indexOf(range, block) === undefined ? null : uids.formatBlock(block) };
  },
  parseMcsRange: ({ text }) => ({ size: mcs.labelCount(mcsRange(text)), text: mcs.formatMcsRange(mcsRange(text)) }),
  parseLabel: ({ text }) => {
    const label = must(mcs.parseLabel(text));
    return { text: mcs.formatLabel(label), offset: mcs.offsetOf(label) };
  },
  mcsContains: (input) => ({
    contains: mcs.containsLabel(mcsRange(input.mcsRange), must(mcs.parseLabel(input.label))),
  }),
  labelAt: (input) => ({ label: must(mcs.labelAt(mcsRange(input.mcsRange), input.offset)) }),
  mcsForBlock: (input) => ({ label: labelOf(input) ?? null }),
  pairIsDerived: (input) => ({ derived: isSameValue("mcs", labelOf(input), input.label) }),
  parseGroups: ({ text }) => ({ ranges: ranges(text) }),
  admissionGroups: ({ annotations }) => {
    const annotated = {
      uidRange: annotations[ALLOCATION_ANNOTATIONS.uidRange],
      supplementalGroups: annotations[ALLOCATION_ANNOTATIONS.supplementalGroups],
    };
    const groups = must(withDerivedValues(annotated, parseSettings(OPENSHIFT_DEFAULTS)).supplementalGroups);
    const context = podSecurityContext({ uidRange: "1/1", supplementalGroups: groups, mcs: "s0:c1,c0" });
    return { fsGroup: must(context).fsGroup, ranges: ranges(groups) };
  },
  levelsEqual: ({ a, b }) => ({ equal: isSameValue("mcs", a, b) }),
};

describeConformance("OpenShift's arithmetic", () => {
  const cases = vectors("namespace-security").filter(({ op }) => op !== "allocate" && op !== "repair");

  test.each(cases.map((one) => [one.op, JSON.stringify(one.input), one]))("%s %s", (op, _, one) => {
    expect(operations).toHaveProperty(op);
    let answer: object;
    try {
      answer = operations[op]!(one.input);
    } catch {
      answer = { error: true };
    }
    // An accident of upstream's may be refused, but not answered differently.
    expect(one.quirk ? [one.expect, { error: true }] : [one.expect]).toContainEqual(answer);
  });
});
