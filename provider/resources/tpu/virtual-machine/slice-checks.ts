// The checks of `slices` and `replacement` that need nothing but the arguments.
import { formatPath } from "../../../common/json";
import { quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import { acceleratorTypeOf } from "../accelerators";
import { nodeIdOf, nodeIdPath, possibleIdsOf } from "../desired-node";
import type { Args } from "./schema";

const LONGEST_ID = 63;

function* checkGeneration({ slices = 1, spec }: Args): Iterable<Diagnostic> {
  const type = slices > 1 ? acceleratorTypeOf(spec) : undefined;
  if (!type || !/^v[23]-/.test(type)) return;
  yield error(
    ["slices"],
    `slices is ${slices}, but Multislice needs v4 or later, and this is a ${type}. Change one of them.`,
  );
}

function* checkNoCidrBlock({ slices = 1, spec }: Args): Iterable<Diagnostic> {
  if (slices === 1 || !spec.cidrBlock?.endsWith("/29")) return;
  yield error(
    ["spec", "cidrBlock"],
    `spec.cidrBlock is ${quote(spec.cidrBlock)}, which one node alone can have, but slices is ${slices}. Leave it out.`,
  );
}

function* checkIdsFit(args: Args): Iterable<Diagnostic> {
  const longest = possibleIdsOf(args).at(-1) ?? "";
  if (longest === nodeIdOf(args) || longest.length <= LONGEST_ID) return;
  yield error(
    nodeIdPath(args),
    `${formatPath(nodeIdPath(args))} leads to the node id ${quote(longest)}, which has more than ${LONGEST_ID} characters. Shorten it by ${longest.length - LONGEST_ID}.`,
  );
}

function* checkCreateFirstWaits(args: Args): Iterable<Diagnostic> {
  if (args.replacement !== "createFirst" || args.wait) return;
  yield error(
    ["wait"],
    'wait is false, but replacement is "createFirst", which has to wait for the new node before it deletes the old one. Remove one of them.',
  );
}

function* checkCreateFirstHasCluster(args: Args): Iterable<Diagnostic> {
  if (args.replacement !== "createFirst" || !args.cluster?.renderYamlToDirectory) return;
  yield error(
    ["replacement"],
    'replacement is "createFirst", which needs a cluster to record the second node in, but cluster.renderYamlToDirectory is set. Remove one of them.',
  );
}

export const sliceChecks = [
  checkGeneration,
  checkNoCidrBlock,
  checkIdsFit,
  checkCreateFirstWaits,
  checkCreateFirstHasCluster,
];
