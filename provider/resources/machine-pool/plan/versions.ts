// Kubernetes' version skew policy.
import { LAST_MINOR_WITH_POLICY_GATE } from "../../../clients/kubernetes/feature-gates";
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { findWorkerSkew, oldestKubeletUnder, type Skew } from "../../../clients/kubernetes/nodes/skew";
import { compareVersions, isAtLeast, parseVersion, plainVersion } from "../../../clients/kubernetes/nodes/versions";
import { type JsonObject, valueAt } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import { isMaster } from "../hosts";
import type { PoolArgs } from "../schema";

/** From containerd's table of releases, the newest first: the least that each Kubernetes supports, and was tested with. */
const CONTAINERD_NEEDS = [
  { kubernetes: "1.36", supported: "2.0", tested: "2.2.0" },
  { kubernetes: "1.35", supported: "1.7", tested: "1.7.28" },
];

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

/**
 * Whether the pool's hosts can belong to a control plane at `serverVersion`, whose masters are among `nodes`.
 * `configuration` is its ClusterConfiguration, where that is known.
 */
export function checkVersionSkew(
  args: PoolArgs,
  serverVersion: string,
  joining: boolean,
  nodes: Iterable<Node> = [],
  configuration?: JsonObject,
): Diagnostic[] {
  const [server, own] = [parseVersion(serverVersion), parseVersion(args.spec.version)];
  if (!server || !own) return [];
  if (isMaster(args)) {
    const running = plainVersion(serverVersion);
    if (!joining || compareVersions(own, server) === 0) return checkVersionStep(args, serverVersion);
    return refuseVersion(
      args,
      `but a master joins at the control plane's version, ${running}. Add it at ${running}, and change the version in another deployment.`,
    );
  }
  const skew = findWorkerSkew(args.spec.version, { server: serverVersion, nodes, configuration }, joining);
  return skew ? refuseVersion(args, `${skew.cause}. ${describeWayOut(skew)}`) : [];
}

function describeWayOut({ kind, allowed }: Skew): string {
  return {
    kubeletAhead: "Upgrade the control plane first; if this program does, make this pool depend on it.",
    kubeletBehind: `Use ${allowed} or later.`,
    kubeadmBehind: `Upgrade the pool to ${allowed}, or put the host in a new pool at that version.`,
  }[kind];
}

/** Whether the pool's containerd goes with its Kubernetes. */
export function checkContainerdVersion({ spec }: PoolArgs): Diagnostic[] {
  const needs = CONTAINERD_NEEDS.find(({ kubernetes }) => isAtLeast(spec.version, `${kubernetes}.0`));
  if (!needs || isAtLeast(spec.cri.version, needs.tested)) return [];
  const [path, field] = [["spec", "cri", "version"], `spec.cri.version is ${quote(spec.cri.version)}`];
  const advice = `Use ${needs.tested} or later. If the hosts' repositories lack that, set install.containerdFrom to "docker".`;
  return isAtLeast(spec.cri.version, `${needs.supported}.0`)
    ? [
        warning(
          path,
          `${field}, older than any containerd that was tested with Kubernetes ${needs.kubernetes}. ${advice}`,
        ),
      ]
    : [
        error(
          path,
          `${field}, but from ${needs.kubernetes} Kubernetes needs containerd ${needs.supported} or later. ${advice}`,
        ),
      ];
}

/** Whether the control plane can go to the pool's version with these Nodes. */
export function checkKubeletSkew(args: PoolArgs, nodes: Node[]): Diagnostic[] {
  const oldest = oldestKubeletUnder(parseVersion(args.spec.version)?.minor ?? 0);
  const names = nodes
    .filter(({ status }) => (parseVersion(status?.nodeInfo?.kubeletVersion)?.minor ?? oldest) < oldest)
    .map(({ metadata }) => metadata.name);
  if (names.length === 0) return [];
  return refuseVersion(
    args,
    `too many minor versions ahead of ${listOf(names)}. Upgrade those Nodes to 1.${oldest} first.`,
  );
}

/**
 * kubeadm carries the API server's flags over every upgrade, and an API server does not start with a feature gate that
 * it no longer has. The pool that created the cluster drops the one that it set, before it leaves 1.36 or later.
 */
export function checkPolicyGate(args: PoolArgs, configuration: JsonObject | undefined): Diagnostic[] {
  const minor = parseVersion(args.spec.version)?.minor ?? 0;
  const flags = JSON.stringify(valueAt(configuration, ["apiServer", "extraArgs"]) ?? []);
  if (minor <= LAST_MINOR_WITH_POLICY_GATE || !flags.includes("MutatingAdmissionPolicy=true")) return [];
  return refuseVersion(
    args,
    "but the API servers have the feature gate MutatingAdmissionPolicy, which may keep that version from starting. First " +
      "upgrade the pool that created the cluster, with no change to its setup.files or setup.configure. If you set the " +
      'gate yourself, take it out of apiServer.extraArgs, in the program or with "kubectl -n kube-system edit configmap kubeadm-config".',
  );
}
