import type { Reviewer } from "../../framework/commands/review";
import { addressOf } from "./addresses";
import { hostsOf } from "./hosts";
import { findNodeByAddress } from "./members";
import type { PoolArgs } from "./schema";

export const reviewers: Reviewer[] = [
  {
    className: "MachinePool",
    countHosts: (args) => hostsOf(args as PoolArgs).length,
    hasHost: (args, { name }) => hostsOf(args as PoolArgs).some((host) => addressOf(host) === name),
    findNode: ({ name, detail = "" }, nodes) => nodes.get(detail) ?? findNodeByAddress(name, nodes),
  },
];
