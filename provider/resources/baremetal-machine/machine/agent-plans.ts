// What a host's agent is told to do. Values reach the scripts through the environment and arguments, never as code.
import { type Inventory, volumesOf } from "../inventory";
import { networkConfig } from "./network";

interface Instruction {
  name: string;
  command: string;
  args: string[];
  env: string[];
  saveOutput: true;
}

export interface ReprovisionInput {
  /** Unique to this plan: the agent skips one that it has applied, and cloud-init an instance that it knows. */
  id: string;
  inventory: Inventory;
  hostname: string;
  image: string;
  userData: string;
}

const SEED = "/var/lib/cloud/seed/nocloud";
/** Beside the agent's own state, which outlives an upgrade and a reboot. */
const MARKERS = "/var/lib/elemental/compute-fleet";

const STAGING = "/run/compute-fleet";
/** Where our plans, the agent, cloud-init and our join leave user data, or a part of it. */
const USER_DATA_COPIES = [
  `${STAGING}/*`,
  "/var/lib/elemental/agent/applied/*",
  "/var/lib/cloud/instances/*",
  "/run/cloud-init/instance-data-sensitive.json",
  "/run/cloud-init/combined-cloud-config.json",
  "/run/kubeadm",
];

/**
 * Ends the node's work and unmounts the volumes that are its arguments. It changes nothing on an idle host. The
 * credentials and the seed go first, so that whatever fails later, a reboot cannot bring the Node back.
 */
const STOP_NODE = `
rm -rf /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf /var/lib/kubelet/pki ${SEED}
shutdown -c || true
if systemctl cat kubelet >/dev/null 2>&1; then systemctl stop kubelet; fi
if systemctl is-active -q containerd && command -v crictl >/dev/null; then
  CONTAINER_RUNTIME_ENDPOINT=unix:///var/run/containerd/containerd.sock crictl rmp --all --force
elif systemctl is-active -q containerd; then
  for task in $(ctr -n k8s.io tasks list -q); do ctr -n k8s.io tasks kill --signal SIGKILL "$task" || true; done
  timeout 120 sh -c 'while ctr -n k8s.io tasks list | grep -q RUNNING; do sleep 1; done' || { ctr -n k8s.io tasks list; exit 1; }
fi
if systemctl cat containerd >/dev/null 2>&1; then systemctl stop containerd; fi
for volume in "$@"; do
  if mountpoint -q "$volume"; then umount -R "$volume"; fi
done`;

/** A pod's volume that is still mounted would be emptied with the folder, so one that stays ends the plan. */
const WIPE = `
for folder in /var/lib/kubelet /var/lib/containerd /var/lib/etcd /etc/kubernetes; do
  [ -d "$folder" ] || continue
  real=$(cd "$folder" && pwd -P)
  findmnt -ln -o TARGET | grep "^$real/" | sort -r | while IFS= read -r target; do umount "$target" || true; done
  if findmnt -ln -o TARGET | grep "^$real/"; then echo "These are still mounted, so $folder is not wiped."; exit 1; fi
  find "$real" -xdev -mindepth 1 -delete
done`;

/** `--seed` empties the seed folder, so the new seed is copied there afterwards. */
const SEED_CLOUD_INIT = `
cloud-init clean --logs --seed
mkdir -p ${SEED}
cp "$STAGED"/* ${SEED}/`;

/** The agent reports after the last instruction, so the reboot waits a minute. */
const REBOOT = `
shutdown -r +1
mkdir -p ${MARKERS}
touch "$DONE"
sync "$DONE"`;

/** How much of a step's output reaches the agent, which stops reading at a line of 64 KiB and then never reports. */
export const OUTPUT_TAIL_BYTES = 32_768;

/** Prints the end of the step's output, and the exit code of a failure. The agent keeps only the standard output. */
const REPORT_AT_EXIT = `exec 2>&1
log=$(mktemp)
report() {
  printf '%s\\n' "$(tail -c ${OUTPUT_TAIL_BYTES} "$log")"
  [ "$1" = 0 ] || echo "Exited with code $1."
  rm -f "$log"
}
exec 3>&1 >"$log" 2>&1
trap 'report $? >&3' EXIT`;

function instruction(name: string, script: string, env: Record<string, string>, args: string[] = []): Instruction {
  return {
    name,
    command: "/bin/sh",
    args: ["-euc", REPORT_AT_EXIT + script, name, ...args],
    env: Object.entries(env).map(([key, value]) => `${key}=${value}`),
    saveOutput: true,
  };
}

const mountPaths = (inventory: Inventory): string[] => volumesOf(inventory).map(({ mountPath }) => mountPath);

/** The agent runs its plan again at every boot. The marker that the last step leaves turns each step off. */
export function reprovisionPlan({ id, inventory, hostname, image, userData }: ReprovisionInput): string {
  const staged = `${STAGING}/${id}`;
  const seed = {
    "user-data": userData,
    "meta-data": JSON.stringify({ "instance-id": id, "local-hostname": hostname }),
    "network-config": JSON.stringify(networkConfig(inventory)) as string | undefined,
  };
  const once = (name: string, script: string, env: Record<string, string> = {}, args?: string[]): Instruction =>
    instruction(name, `\n[ -e "$DONE" ] && exit 0${script}`, { DONE: `${MARKERS}/${id}`, ...env }, args);
  return JSON.stringify({
    files: Object.entries(seed).flatMap(([name, content]) =>
      content
        ? [{ path: `${staged}/${name}`, content: Buffer.from(content).toString("base64"), permissions: "0600" }]
        : [],
    ),
    instructions: [
      once("stop-node", STOP_NODE, {}, mountPaths(inventory)),
      once("install-image", '\nelemental upgrade --reboot=false --system "$IMAGE"', { IMAGE: image }),
      once("wipe-node", WIPE),
      once("seed-cloud-init", SEED_CLOUD_INIT, { STAGED: staged }),
      once("reboot", REBOOT),
    ],
  });
}

/** What Elemental gives a host that has just registered. */
export const EMPTY_PLAN = "{}";

/** Takes a host out of its cluster, and leaves no user data for the next machine to find. */
export function cleanPlan(id: string, inventory: Inventory): string {
  return JSON.stringify({
    instructions: [
      instruction("stop-node", STOP_NODE, {}, mountPaths(inventory)),
      instruction("remove-user-data", `\nrm -rf ${USER_DATA_COPIES.join(" ")}`, { PLAN: id }),
    ],
  });
}
