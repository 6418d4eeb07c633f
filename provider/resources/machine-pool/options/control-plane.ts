// The cluster that a master pool creates.
import ipaddr from "ipaddr.js";
import { isIP } from "node:net";
import { z } from "zod";
import { field } from "../../../framework/schema/fields";
import { duration, objectName } from "../../../framework/schema/formats";
import { splitEndpoint } from "../addresses";
import { hostName, port } from "../spec";
import { imageName } from "./formats";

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

const fixed = { onChange: "refuse" } as const;

export const controlPlane = z.strictObject({
  endpoint: field(
    endpoint.optional(),
    "The load balancer or DNS name in front of the API servers, as `host:port`. Giving it creates a new cluster.",
    {
      ...fixed,
      same: (before, after) => JSON.stringify(splitEndpoint(before)) === JSON.stringify(splitEndpoint(after)),
    },
  ),
  podSubnet: field(subnets.optional(), "The addresses of pods.", fixed),
  serviceSubnet: field(subnets.optional(), "The addresses of Services. kubeadm's default is `10.96.0.0/12`.", fixed),
  dnsDomain: field(objectName.optional(), "The cluster's DNS domain. kubeadm's default is `cluster.local`.", fixed),
  imageRepository: field(imageName.optional(), "Takes the place of `registry.k8s.io`.", fixed),
  certSANs: field(z.array(z.string()).optional(), "Further names and addresses for the API servers' certificates.", {
    ...fixed,
    same: (before, after) => before.toSorted().join() === after.toSorted().join(),
  }),
  renewBefore: field(
    duration.optional(),
    "A deployment renews the certificates and `kubeconfig` when they have less than this left. Defaults to `2160h`, 90 days.",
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
