// Kubernetes' version skew policy.
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { compareVersions, parseVersion, plainVersion } from "../../../clients/kubernetes/nodes/versions";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import { isMaster } from "../hosts";
import type { PoolArgs } from "../schema";

const KUBELET_SKEW = 3;

function refuseVersion({ spec }: PoolArgs, reason: string): Diagnostic[] {
  return [error(["spec", "version"], `spec.version is ${quote(spec.version)}, ${reason}`)];
}

/** Whether hosts that run `from` can go to the pool's version. */
export function checkVersionStep(args: PoolArgs, from: string): Diagnostic[] {
  const [before, after] = [parseVersion(from), parseVersion(args.spec.version)];
  if (!before || !after) return [];
  const running = plainVersion(from);
  const minors = (after.major - before.major) * 1000 + after.minor - before.minor;
  if (minors > 1) {
    return refuseVersion(
      args,
      `which skips a minor version after ${running}. Upgrade to ${before.major}.${before.minor + 1} first.`,
    );
  }
  if (minors < 0 || (isMaster(args) && compareVersions(after, before) < 0)) {
    const what = isMaster(args) ? "a control plane cannot go down" : "a Node cannot go down a minor version";
    return refuseVersion(args, `but ${what} from ${running}. Keep ${running} or later.`);
  }
  return [];
}

/** Whether the pool's hosts can belong to a control plane at `serverVersion`. `joining` matters only for masters. */
export function checkVersionSkew(args: PoolArgs, serverVersion: string, joining: boolean): Diagnostic[] {
  const [server, own] = [parseVersion(serverVersion), parseVersion(args.spec.version)];
  if (!server || !own) return [];
  const running = plainVersion(serverVersion);
  if (isMaster(args)) {
    if (!joining || compareVersions(own, server) === 0) return checkVersionStep(args, serverVersion);
    return refuseVersion(
      args,
      `but a master joins at the control plane's version, ${running}. Add it at ${running}, and change the version in another deployment.`,
    );
  }
  const behind = (server.major - own.major) * 1000 + server.minor - own.minor;
  if (behind < 0) {
    return refuseVersion(
      args,
      `newer than the control plane at ${running}. Upgrade the control plane first; if this program does, make this pool depend on it.`,
    );
  }
  if (behind <= KUBELET_SKEW) return [];
  return refuseVersion(
    args,
    `more than ${KUBELET_SKEW} minor versions behind the control plane at ${running}. Use ${server.major}.${server.minor - KUBELET_SKEW} or later.`,
  );
}

/** Whether the control plane can go to the pool's version with these Nodes. */
export function checkKubeletSkew(args: PoolArgs, nodes: Node[]): Diagnostic[] {
  const oldest = (parseVersion(args.spec.version)?.minor ?? 0) - KUBELET_SKEW;
  const names = nodes
    .filter(({ status }) => (parseVersion(status?.nodeInfo?.kubeletVersion)?.minor ?? oldest) < oldest)
    .map(({ metadata }) => metadata.name);
  if (names.length === 0) return [];
  return refuseVersion(
    args,
    `more than ${KUBELET_SKEW} minor versions ahead of ${listOf(names)}. Upgrade those Nodes to 1.${oldest} first.`,
  );
}
