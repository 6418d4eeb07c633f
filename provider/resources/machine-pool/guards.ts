// What is refused both in the preview, from the state, and in the deployment, from the cluster.
import { durationInMs } from "../../common/duration";
import { listOf, quote } from "../../common/text";
import type { Node } from "../../clients/kubernetes/nodes/node";
import { compareVersions, parseVersion, plainVersion } from "../../clients/kubernetes/nodes/versions";
import { hostsOf, isMaster } from "./hosts";
import { leavers } from "./plan";
import type { Args } from "./schema";

const KUBELET_SKEW = 3;
const RENEW_BEFORE = "2160h";

/** A list that came back empty from an inventory must not empty the cluster. */
export function massRemoval(args: Args, present: string[]): string | undefined {
  const leaving = Object.values(leavers(args, present)).flat();
  const count = leaving.length;
  const isMost = hostsOf(args).length === 0 || (count >= 2 && count > present.length / 2);
  if (!isMost || count <= (args.rollout?.maxRemove ?? 0)) return undefined;
  return `spec.pool drops ${count} of its ${present.length} hosts (${listOf(leaving)}). If that is meant, set rollout.maxRemove to ${count}.`;
}

/** Why hosts that run `from` cannot go to the pool's version. */
export function versionStep(args: Args, from: string): string | undefined {
  const [before, after] = [parseVersion(from), parseVersion(args.spec.version)];
  if (!before || !after) return undefined;
  const given = `spec.version is ${quote(args.spec.version)}`;
  const minors = (after.major - before.major) * 1000 + after.minor - before.minor;
  if (minors > 1) {
    return `${given}, which skips a minor version after ${plainVersion(from)}. Upgrade to ${before.major}.${before.minor + 1} first.`;
  }
  if (minors < 0 || (isMaster(args) && compareVersions(after, before) < 0)) {
    const what = isMaster(args) ? "a control plane cannot go down" : "a Node cannot go down a minor version";
    return `${given}, but ${what} from ${plainVersion(from)}. Keep ${plainVersion(from)} or later.`;
  }
  return undefined;
}

/** Why the pool's hosts cannot belong to a control plane at `serverVersion`. */
export function skew(args: Args, serverVersion: string, joining: boolean): string | undefined {
  const [server, own] = [parseVersion(serverVersion), parseVersion(args.spec.version)];
  if (!server || !own) return undefined;
  const given = `spec.version is ${quote(args.spec.version)}`;
  const running = plainVersion(serverVersion);
  if (isMaster(args)) {
    if (!joining || compareVersions(own, server) === 0) return versionStep(args, serverVersion);
    return `${given}, but a master joins at the control plane's version, ${running}. Add it at ${running}, and change the version in another deployment.`;
  }
  const behind = (server.major - own.major) * 1000 + server.minor - own.minor;
  if (behind < 0) {
    return `${given}, newer than the control plane at ${running}. Upgrade the control plane first; if this program does, make this pool depend on it.`;
  }
  if (behind <= KUBELET_SKEW) return undefined;
  return `${given}, more than ${KUBELET_SKEW} minor versions behind the control plane at ${running}. Use ${server.major}.${server.minor - KUBELET_SKEW} or later.`;
}

/** Why the control plane cannot go to the pool's version with these Nodes. */
export function laggards(args: Args, nodes: Node[]): string | undefined {
  const oldest = (parseVersion(args.spec.version)?.minor ?? 0) - KUBELET_SKEW;
  const names = nodes
    .filter(({ status }) => (parseVersion(status?.nodeInfo?.kubeletVersion)?.minor ?? oldest) < oldest)
    .map(({ metadata }) => metadata.name);
  if (names.length === 0) return undefined;
  return `spec.version is ${quote(args.spec.version)}, more than ${KUBELET_SKEW} minor versions ahead of ${listOf(names)}. Upgrade those Nodes to 1.${oldest} first.`;
}

export function isDueForRenewal(args: Args, expiry: string | undefined, now: number = Date.now()): boolean {
  const margin = durationInMs(args.controlPlane?.renewBefore ?? RENEW_BEFORE) ?? 0;
  return expiry !== undefined && Date.parse(expiry) - now < margin;
}
