// The cluster that a master pool creates.
import ipaddr from "ipaddr.js";
import { isIP } from "node:net";
import { z } from "zod";
import { field } from "../../../framework/schema/fields";
import { duration, objectName } from "../../../framework/schema/formats";
import { splitEndpoint, canonicalAddress } from "../addresses";
import { hostName, port } from "../spec";
import { fixed, imageName, secret } from "./formats";

const MANIFESTS_LIMIT = 8 * 2 ** 20;
const ROUTABLE = /^(?!(unspecified|broadcast|multicast|loopback|linkLocal|ipv4Mapped)$)/;

const subnets = z
  .string()
  .refine((text) => text.split(",").every((cidr) => isIP(cidr.split("/")[0] ?? "") !== 0 && ipaddr.isValidCIDR(cidr)), {
    error: 'which is not a subnet. Write it like "10.244.0.0/16", with a comma before a second one for dual stack.',
  });

const endpoint = z.string().refine(
  (text) => {
    const parts = splitEndpoint(text);
    return hostName.safeParse(parts?.host).success && port.safeParse(parts?.port).success;
  },
  { error: 'which is not a host and port. Write it like "api.example.com:6443", with no scheme.' },
);

const virtualIP = z.strictObject({
  address: field(
    z.string().refine((text) => isIP(text) !== 0 && ROUTABLE.test(ipaddr.parse(text).range()) && !text.includes("%"), {
      error:
        'which no host can take. Give a free IP address in the masters\' subnet, like "192.0.2.10", with no prefix length or port.',
    }),
    "A free address in the masters' subnet. It cannot change while it is the endpoint.",
    { same: (before, after) => canonicalAddress(before) === canonicalAddress(after) },
  ),
  interface: field(
    z
      .string()
      .regex(/^\w[\w.-]{0,14}$/, 'which is not an interface name. Use one that "ip link" lists, such as "eth0".')
      .optional(),
    "The interface that gets it. Defaults on each master to the one in that subnet.",
  ),
});

const manifests = z
  .union([z.string(), z.array(z.string())], "but it must be YAML text, or a list of such texts.")
  .refine((texts) => Buffer.byteLength([texts].flat().join("")) <= MANIFESTS_LIMIT, {
    error: "which is above the limit of 8 MiB. Deploy the rest with a kubernetes.Provider.",
  });

export const controlPlane = z.strictObject({
  endpoint: field(
    endpoint.optional(),
    "The load balancer or DNS name in front of the API servers, as `host:port`. Giving it, or `virtualIP`, creates a new cluster. Defaults to port 6443 of the virtual IP.",
    {
      ...fixed,
      same: (before, after) => JSON.stringify(splitEndpoint(before)) === JSON.stringify(splitEndpoint(after)),
    },
  ),
  virtualIP: field(virtualIP.optional(), "An address that keepalived keeps on a master whose API server is ready."),
  manifests: field(
    manifests.optional(),
    "Kubernetes objects as YAML, such as a network plugin. They are applied before any Node has to be Ready, and kept in step.",
    secret,
  ),
  podSubnet: field(subnets.optional(), "The addresses of pods.", fixed),
  serviceSubnet: field(subnets.optional(), "The addresses of Services. kubeadm's default is `10.96.0.0/12`.", fixed),
  dnsDomain: field(objectName.optional(), "The cluster's DNS domain. kubeadm's default is `cluster.local`.", fixed),
  imageRepository: field(imageName.optional(), "Takes the place of `registry.k8s.io`.", fixed),
  certSANs: field(z.array(z.string()).optional(), "Further names and addresses for the API servers' certificates.", {
    same: (before, after) => before.toSorted().join() === after.toSorted().join(),
  }),
  restoreFrom: field(
    z.string().min(1, { error: "which is empty. Name the file of a backup, or remove it." }).optional(),
    "A file from `compute-fleet backup`. Adding or changing it creates the cluster from that backup, unless the cluster is alive. Afterwards the file is not read again.",
  ),
  renewBefore: field(
    duration.optional(),
    "A deployment renews each master's certificates, and `kubeconfig`, when they have less than this left. Defaults to `2160h`, 90 days.",
    {
      onChange: "state",
    },
  ),
  allowDestroy: field(
    z.boolean().optional(),
    "Lets a master pool be deleted, and lifts its `protect` option. For the pool that created a cluster, that ends the cluster and its data.",
    {
      onChange: "state",
    },
  ),
});
