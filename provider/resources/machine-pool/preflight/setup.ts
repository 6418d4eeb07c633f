// The checks of what `setup.preInstall` can put right. For a host that is about to run it, they wait until it has.
import { listOf } from "../../../common/text";
import { matchesVersion } from "../../../clients/kubernetes/nodes/versions";
import { addressOf } from "../addresses";
import { type ClusterSettings, isTurnedOff } from "../cluster-settings";
import {
  CONFIG_FILE,
  isReplaceable,
  listConfigVersions,
  newestConfigVersion,
  parseEffectiveConfig,
} from "../containerd";
import { isMaster } from "../hosts";
import type { PoolArgs } from "../schema";
import { wantedContainerd } from "../software";
import type { Host } from "../spec";
import { type JoinState, portsOf, type PreflightProblem, willRunKubeadm } from "./checks";
import type { HostFacts, SoftwareFacts } from "./facts";
import { findClosedPorts } from "./firewall";

const OR_SCRIPT = "on the host or in setup.preInstall";

/** Why the configuration that containerd has now could not serve a kubelet. */
export function findConfigFault({ containerd: { dump } }: SoftwareFacts): string | undefined {
  const effective = parseEffectiveConfig(dump);
  if (effective?.criDisabled) {
    return `Its containerd configuration, which is kept, turns CRI off. Take it out of disabled_plugins in ${CONFIG_FILE}, ${OR_SCRIPT}.`;
  }
  if (effective || dump === "") return undefined;
  return `containerd cannot load its configuration (${dump.split("\n").at(-1)}). Correct it, ${OR_SCRIPT}.`;
}

function* checkKeptConfig(args: PoolArgs, facts: HostFacts): Iterable<PreflightProblem> {
  const { containerd, versions } = facts;
  const wanted = wantedContainerd(args);
  const isKept = !isReplaceable(containerd, args.install?.pauseImage);
  const version = Math.max(...(isKept ? listConfigVersions(containerd) : containerd.dropInVersions));
  if (version > newestConfigVersion(wanted)) {
    yield {
      check: "containerd",
      message: `A file in /etc/containerd has version ${version}, too new for containerd ${wanted}. Rewrite it, or raise spec.cri.version.`,
    };
    return;
  }
  // Another containerd may well load what this one cannot.
  const isDecided = matchesVersion(versions.containerd, wanted) || parseEffectiveConfig(containerd.dump);
  const fault = isKept && isDecided && findConfigFault(facts);
  if (fault) yield { check: "containerd", message: fault };
}

export function* checkSetup(
  host: Host,
  facts: HostFacts,
  joinState: JoinState | undefined,
  { args, settings }: { args: PoolArgs; settings: ClusterSettings },
): Iterable<PreflightProblem> {
  const lacking = ["flock", "ip", "timeout", ...(isMaster(args) ? ["curl"] : [])].filter(
    (tool) => !facts.tools.includes(tool),
  );
  if (lacking.length > 0) yield { check: "tools", message: `It lacks ${listOf(lacking)}. Install that first.` };
  if (joinState === "adopt") return;

  if (facts.hasSwap && !args.setup?.disableSwap && !isTurnedOff("failSwapOn", args, settings)) {
    yield {
      check: "swap",
      message:
        'Swap is on. Set setup.disableSwap to turn it off for good, or setup.kubeletArgs["fail-swap-on"] to "false" to keep it.',
    };
  }
  yield* checkKeptConfig(args, facts);
  // A host that is a Node already has lived with these.
  if (!willRunKubeadm(joinState)) return;

  const device = facts.addresses[addressOf(host)] ?? "";
  for (const { firewall, ports, command } of findClosedPorts(facts.firewall, device, portsOf(args).external)) {
    yield {
      check: "firewall",
      message: `${firewall} closes TCP ${listOf(ports.map(String))}. Run "${command}" ${OR_SCRIPT}, and open your network plugin's ports too.`,
    };
  }
  if (facts.enforcesSelinux && !args.setup?.selinux) {
    yield {
      check: "SELinux",
      message:
        'SELinux is enforcing, which kubeadm does not support. Set setup.selinux to "permissive" to change that, or to "enforcing" if your policy allows for Kubernetes.',
    };
  }
}
