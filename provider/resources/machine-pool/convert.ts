// Completes the arguments that `compute-fleet convert` copies from a MachinePool.
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import { DamagedAnnotation } from "../../clients/kubernetes/json-annotation";
import type { Node } from "../../clients/kubernetes/nodes/node";
import { type LiveObject, NODE } from "../../clients/kubernetes/objects";
import { listOf } from "../../common/text";
import { type ConversionContext, type Converter, type Draft, indexByName } from "../../framework/commands/convert";
import { parse } from "../../framework/schema/parse";
import { addressOf } from "./addresses";
import { configurationOn } from "./configuration-record";
import { hostsOf } from "./hosts";
import { membershipOn } from "./membership";
import { recordedSoftwareOf } from "./node-metadata";
import { type PoolMembership, schema } from "./schema";
import { settingsOf } from "./software";

const NODES = indexByName(NODE.kind);

/** The object holds no `setup`, but its record of the hosts shows whether they were given any. */
function completePool(draft: Draft, { summarize, report }: ConversionContext): void {
  draft.protect = true;
  const { value: args, problems } = parse(schema, draft.args);
  if (problems.length > 0) return;
  const members = readMembers(draft);
  if (!members) {
    const cause = `The annotation ${KEY_PREFIX}hosts cannot be read, so it is not known whether the hosts have a setup.`;
    return report("error", ["metadata", "annotations"], `${cause} Copy setup from the old program, if it has one.`);
  }
  const records = Object.values(members).map(({ node }) =>
    configurationOn(summarize(NODES).get(node) as Node | undefined),
  );
  const paths = [...new Set(records.flatMap((record) => Object.keys(record?.files ?? {})))];
  const missing = [
    ...(paths.length > 0 ? [`setup.files (${listOf(paths)})`] : []),
    ...(records.some((record) => record?.script) ? ["setup.configure"] : []),
  ];
  if (missing.length > 0) {
    report(
      "error",
      ["spec", "pool"],
      `The object does not hold the ${listOf(missing)} that its hosts have run. Copy setup from the old program.`,
    );
  }
  const hostsWithSetup = hostsOf(args).flatMap((host) => {
    const member = members[addressOf(host)];
    const node = member && (summarize(NODES).get(member.node) as Node | undefined);
    const software = (node && recordedSoftwareOf(node)) ?? member?.software;
    const hasNoSetup = !software || software.settings === settingsOf(host, undefined).settings;
    return hasNoSetup ? [] : [{ address: addressOf(host), flags: software.flags ?? [] }];
  });
  if (hostsWithSetup.length === 0) return;
  const flags = [...new Set(hostsWithSetup.flatMap(({ flags }) => flags))];
  report(
    "error",
    ["spec", "pool"],
    `The object does not hold the setup.kubeletArgs${flags.length > 0 ? ` (${listOf(flags)})` : ""} or setup.env of ` +
      `${listOf(hostsWithSetup.map(({ address }) => address))}. Copy setup from the old program, or the hosts would lose it.`,
  );
}

/** `undefined` if the record is damaged. */
function readMembers({ source }: Draft): PoolMembership["hosts"] | undefined {
  try {
    return membershipOn(source.object as unknown as LiveObject)?.hosts ?? {};
  } catch (cause) {
    if (cause instanceof DamagedAnnotation) return undefined;
    throw cause;
  }
}

export const converters: Converter[] = [{ className: "MachinePool", relatedKinds: [NODE], complete: completePool }];
