// Finds edits to the kubelet's flags, which only the host shows.
import type { FleetError } from "../../common/errors";
import { addressOf } from "./addresses";
import type { PoolReadContext } from "./context";
import { probeHosts } from "./logins";
import { STATE } from "./remote-host";
import type { PoolArgs, PoolMembership } from "./schema";
import { kubeletFlags } from "./software";
import type { Host } from "./spec";
import { KUBELET_FLAGS } from "./steps/scripts";

/** kubeadm writes these by itself, or the pool has it write them. */
const KUBEADM_FLAGS = [
  "cgroup-driver",
  "container-runtime",
  "container-runtime-endpoint",
  "hostname-override",
  "node-labels",
  "pod-infra-container-image",
  "register-with-taints",
];

const READ_FLAGS = `cat ${KUBELET_FLAGS} ${STATE}/joined 2>/dev/null || true`;

/** The flags' names. Their values may be secret. */
export interface FlagEdits {
  /** The program sets these, and the host lacks them or has another value. */
  changed: string[];
  added: string[];
}

/** `text` is the flag file, and the record of the host's join. An adopted host keeps the flags that it came with. */
export function findFlagEdits(args: PoolArgs, host: Host, text: string): FlagEdits {
  const [, line = ""] = /^KUBELET_KUBEADM_ARGS="(.*)"$/m.exec(text) ?? [];
  const present = new Map(
    [...line.matchAll(/(?:^|\s)--([\w-]+)(?:=(\S*))?/g)].map(([, name = "", value]) => [name, value]),
  );
  const isAdopted = text.includes('"adopted":true');
  const wanted = kubeletFlags(host, args.setup);
  const configured = JSON.stringify([args.kubeadm?.initConfiguration, args.kubeadm?.joinConfiguration]);
  return {
    changed: Object.keys(wanted).filter(
      (name) =>
        present.get(name) !== wanted[name] && !(isAdopted && !Object.hasOwn(args.setup?.kubeletArgs ?? {}, name)),
    ),
    added: [...present.keys()].filter(
      (name) =>
        !isAdopted &&
        !Object.hasOwn(wanted, name) &&
        !KUBEADM_FLAGS.includes(name) &&
        !configured.includes(`"${name}"`),
    ),
  };
}

/** By address. A host that cannot be asked has the reason in the place of its edits. */
export function readFlagEdits(
  context: PoolReadContext,
  membership: PoolMembership,
  hosts: readonly Host[],
): Promise<Map<string, FlagEdits | FleetError>> {
  const byAddress = new Map(hosts.map((host) => [addressOf(host), host]));
  return probeHosts(context, membership, [...byAddress.keys()], async (remote) =>
    findFlagEdits(context.request.args, byAddress.get(remote.address) as Host, await remote.read(READ_FLAGS)),
  );
}
