// The UserProvisionedMachinePool itself, field for field.
import ipaddr from "ipaddr.js";
import { isIP } from "node:net";
import { z } from "zod";
import { field } from "../../framework/schema/fields";
import { annotations, labelKey, labels, labelValue, objectName } from "../../framework/schema/formats";
import { isMinorVersion, parseVersion, sameVersion } from "../../clients/kubernetes/nodes/versions";
import { sameHosts } from "./addresses";

const UNUSABLE_RANGES = ["unspecified", "broadcast", "multicast", "linkLocal", "loopback", "ipv4Mapped"];

const nodeAddress = (family: 4 | 6, example: string): z.ZodString =>
  z
    .string()
    .refine((text) => isIP(text) === family && !text.includes("%"), {
      error: `which is not an IPv${family} address. Write it like "${example}", with no port or prefix length.`,
      abort: true,
    })
    .refine((text) => !UNUSABLE_RANGES.includes(ipaddr.parse(text).range()), {
      error:
        "which other machines cannot reach. Use the host's own address, and publicIp for another way to its SSH port.",
    });

export const ipv4 = nodeAddress(4, "192.0.2.11");
export const ipv6 = nodeAddress(6, "2001:db8::11");

export const hostName = z
  .string()
  .refine((text) => isIP(text) !== 0 || objectName.safeParse(text.toLowerCase()).success, {
    error: "which is neither an IP address nor a DNS name. Leave out any user, port or scheme.",
  });

export const port = z.int().min(1).max(65535);

const version = z.string().refine((text) => parseVersion(text) !== undefined, {
  error: 'which is not a full version. Write three numbers, as in "1.34.3".',
});

const runtimeVersion = z.string().refine((text) => isMinorVersion(text) || parseVersion(text) !== undefined, {
  error: 'which is not a version. Write a minor one, as in "2.1", or a full one, as in "2.1.5".',
});

const taint = z.strictObject({
  key: field(labelKey, "The taint's key."),
  value: field(labelValue.optional(), "The taint's value."),
  effect: field(
    z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]),
    "What it does to pods that do not tolerate it.",
  ),
  timeAdded: field(
    z.iso.datetime({ offset: true, error: 'which is not a time. Write it like "2030-01-31T12:00:00Z".' }).optional(),
    "When it was added.",
  ),
});

const host = z.strictObject({
  ip: field(
    ipv4.optional(),
    "The Node's IPv4 address. A worker that gets another is known by its machine id, and keeps its Node.",
  ),
  ipv6: field(ipv6.optional(), "The Node's IPv6 address. It names a host that has no `ip`."),
  publicIp: field(hostName.optional(), "The address or DNS name that SSH dials instead of `ip`."),
  port: field(port.default(22), "The SSH port."),
  credentialRef: field(
    z.strictObject({ name: field(objectName, "A key of `credentials`, or else a Secret in the pool's namespace.") }),
    "How to log in.",
  ),
  networkDevice: field(
    z
      .string()
      .regex(/^[\w][\w.@-]{0,14}$/, 'which is not an interface name. Use one that "ip link" lists, such as "eth0".')
      .optional(),
    "The interface for the network plugin. The host must have it.",
  ),
  labels: field(labels.optional(), "Labels of the Node. Those that others set are kept."),
  annotations: field(annotations.optional(), "Annotations of the Node. Those that others set are kept."),
  taints: field(
    z.array(field(taint, "A taint.", { typeName: "MachinePoolTaint" })).optional(),
    "Taints of the Node. Left out, a master has kubeadm's `NoSchedule` taint; `[]` lets it run workloads.",
    { keepEmpty: true },
  ),
});

const role = z
  .enum(["node", "master", "worker", "control-plane"])
  .transform((name) => (name === "master" || name === "control-plane" ? "master" : "node"))
  .pipe(z.enum(["node", "master"]));

export const spec = z.strictObject({
  clusterName: field(
    objectName.optional(),
    "The cluster that the hosts join: the one in the Secret `<clusterName>-kubeconfig`, or this one if that is its name. Left out, the cluster that holds the pool.",
    { onChange: "replace" },
  ),
  role: field(role.default("node"), "`node` or `master`. `worker` and `control-plane` mean the same.", {
    onChange: "replace",
    same: (before, after) => role.safeParse(before).data === role.safeParse(after).data,
  }),
  version: field(version, "The Kubernetes version. Changing it upgrades the hosts in turn.", {
    same: sameVersion,
  }),
  cri: field(
    z.strictObject({
      type: field(z.string(), "The container runtime: `containerd`.", { onChange: "replace" }),
      version: field(
        runtimeVersion,
        "Its version, or a minor one such as `2.1` for any of its patches. Hosts that run another are upgraded in turn.",
        { same: sameVersion },
      ),
    }),
    "The container runtime.",
  ),
  pool: field(
    z.array(field(host, "A host.", { typeName: "MachinePoolHost" })).optional(),
    "The hosts, in any order. At most 500.",
    { same: sameHosts },
  ),
});

const condition = z.strictObject({
  type: field(z.string(), "`Ready`, `HostsProvisioned`, `NodesHealthy`, `Maintenance` or `ClusterChosen`."),
  status: field(z.string(), "`True`, `False` or `Unknown`."),
  severity: field(z.string().optional(), "`Error`, `Warning` or `Info`, when `status` is `False`."),
  reason: field(z.string().optional(), "The cause, in one word."),
  message: field(z.string().optional(), "The cause, for people."),
  lastTransitionTime: field(z.string(), "When `status` last changed."),
});

export const statusSchema = z.strictObject({
  phase: field(z.string(), "`Initializing`, `Upgrading`, `Running`, `Failed` or `Terminating`."),
  machines: field(z.array(z.string()).optional(), "The names of the pool's Nodes."),
  conditions: field(z.array(condition).optional(), "Conditions in Cluster API's form."),
});

export type Host = z.output<typeof host>;
export type Status = z.output<typeof statusSchema>;
