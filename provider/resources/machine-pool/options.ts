// The arguments that the CR has no field for. Only direct mode reads them.
import ipaddr from "ipaddr.js";
import { isIP } from "node:net";
import { z } from "zod";
import { allowPodLoss } from "../../framework/schema/arguments";
import { field } from "../../framework/schema/fields";
import { duration, objectName, sameDuration } from "../../framework/schema/formats";
import { findBadKnownHostsLine } from "../../clients/ssh/known-hosts";
import { splitEndpoint } from "./addresses";
import { hostName, port } from "./spec";

const SCRIPT_LIMIT = 64 * 1024;
const secret = { secret: true };

const oneLine = z
  .string()
  .max(8192)
  .regex(/^[^\0\r\n]*$/, "which has a line break. Keep it on one line.");

/** It travels in one environment variable, which Linux limits to 128 KiB. */
const fileText = z
  .string()
  .refine((text) => Buffer.byteLength(text) <= SCRIPT_LIMIT, {
    error: "which is above the limit of 64 KiB. Shorten it, or have a script download the rest.",
  })
  .refine((text) => !text.includes("\0"), {
    error: "which holds NUL bytes. Read the file as text, in its own encoding.",
  });

const credential = z.strictObject({
  username: field(oneLine.default("root"), "root, or a user who may use sudo."),
  password: field(z.string().optional(), "The login password.", secret),
  privateKey: field(
    z.string().optional(),
    "A private key's content. With no key and no password, the SSH agent is used.",
    secret,
  ),
  passphrase: field(z.string().optional(), "The key's passphrase.", secret),
  publicKey: field(
    z.string().optional(),
    "Picks one of the SSH agent's keys, by its line in `ssh-add -L`. It is not used beside `privateKey`.",
  ),
  sudoPassword: field(z.string().optional(), "What sudo is told if it asks. Defaults to `password`.", secret),
});

const bastion = z.strictObject({
  host: field(hostName, "Its address or DNS name."),
  port: field(port.default(22), "Its SSH port."),
  credentialRef: field(
    z.strictObject({ name: field(objectName, "A key of `credentials`, or else a Secret in the pool's namespace.") }),
    "How to log in. The user needs no shell and no sudo.",
  ),
});

const knownHosts = z.string().refine((text) => findBadKnownHostsLine(text) === undefined, {
  error: (issue) =>
    `whose line ${findBadKnownHostsLine(String(issue.input))} is not "HOST TYPE KEY". Give a known_hosts file's content, as ssh-keyscan prints it.`,
});

const ssh = z.strictObject({
  bastion: field(bastion.optional(), "A jump host. All hosts and pools share one connection to it."),
  knownHosts: field(
    knownHosts.optional(),
    "The content of a known_hosts file that lists every host and the bastion. Left out, keys are learnt on first use and kept.",
  ),
  connectTimeout: field(
    duration.optional(),
    "How long a host is dialled until it answers and lets us in. Defaults to `20s`.",
  ),
});

const mirror = z.string().regex(/^https?:\/\/[\w.:[\]-]+(\/[\w.:/%+~-]*)?$/, {
  error:
    'which is not a plain URL. Write it like "https://mirror.example.com/k8s", and keep logins in the hosts\' own settings for apt or dnf.',
});

const imageName = z
  .string()
  .regex(/^\w[\w.:/@-]*$/, 'which is not an image name. Write it like "registry.example.com/k8s".');

const install = z.strictObject({
  mirror: field(mirror.optional(), "Takes the place of `https://pkgs.k8s.io`."),
  signingKey: field(
    fileText.optional(),
    "That repository's armored OpenPGP key. Left out, the newest minor version's is fetched over HTTPS.",
  ),
  containerdFrom: field(
    z.enum(["system", "docker"]).optional(),
    "The host's own repositories, or Docker's, which is then added. Left out, the host's, or with dnf Docker's if those have no containerd.",
  ),
  dockerMirror: field(mirror.optional(), "Takes the place of `https://download.docker.com`."),
  dockerSigningKey: field(
    fileText.optional(),
    "That repository's armored OpenPGP key. Left out, it is fetched over HTTPS.",
  ),
  folder: field(
    z.string().optional(),
    "A local folder with a `SHA256SUMS` file to install from, over SFTP, instead of packages.",
  ),
  skip: field(z.boolean().optional(), "Installs nothing. A host without the right versions fails the preflight."),
  pauseImage: field(
    imageName.optional(),
    "The sandbox image of a joining host that has no containerd configuration of its own. Defaults to the one that kubeadm names for the cluster.",
  ),
});

const kubeletArgs = z.record(
  z
    .string()
    .regex(/^[a-z][a-z0-9-]*$/, 'which is not a flag\'s name. Leave out the dashes in front, as in "max-pods".'),
  z
    .string()
    .max(8192)
    .regex(/^[^\s\0"'\\$`]*$/, "which kubeadm's flag file cannot hold. Leave out spaces, quotes, \\ and $."),
);

const env = z.record(
  z
    .string()
    .regex(
      /^(?!in_)[A-Za-z_]\w*$/,
      'which is not a name that can be used. Use letters, digits and "_", and no "in_" in front.',
    ),
  oneLine,
);

const setup = z.strictObject({
  preInstall: field(
    fileText.optional(),
    "A script that runs as root on a joining host, before the install. It may run again after a failure.",
    { onChange: "state" },
  ),
  preJoin: field(
    fileText.optional(),
    "A script that runs as root after the install and before the join. It may run again after a failure.",
    {
      onChange: "state",
    },
  ),
  postJoin: field(
    fileText.optional(),
    "A script that runs as root once the Node exists. It may run again after a failure.",
    {
      onChange: "state",
    },
  ),
  disableSwap: field(z.boolean().optional(), "Turns swap off for good on a host that joins or is upgraded.", {
    onChange: "state",
  }),
  selinux: field(
    z.enum(["permissive", "enforcing"]).optional(),
    "For a joining host on which SELinux is enforcing: `permissive` changes that for good, and `enforcing` leaves it. Left out, the host is refused.",
    { onChange: "state" },
  ),
  kubeletArgs: field(kubeletArgs.optional(), "Further kubelet flags, without dashes. A change rolls through the pool."),
  env: field(
    env.optional(),
    "Variables, such as proxies, for the scripts, apt or dnf, containerd and the kubelet. kubeadm gets all but the proxies. A change rolls through the pool.",
    secret,
  ),
});

const NOT_A_SHARE = 'but it must be a whole number from 1, or a percentage such as "25%".';
const numberOrShare = z.union([z.int().min(1), z.string().regex(/^([1-9]\d?|100)%$/, NOT_A_SHARE)], NOT_A_SHARE);

const rollout = z.strictObject({
  maxUnavailable: field(
    numberOrShare.optional(),
    "How many workers are out of service at once: a number or a percentage. Defaults to 1, as masters always are.",
  ),
  drainTimeout: field(duration.optional(), "How long one Node may take to drain. Defaults to `5m`.", {
    same: sameDuration,
  }),
  maxRemove: field(
    z.int().min(0).optional(),
    "Lets one change remove this many hosts although they are most of the pool, or all of it, as in a replacement.",
  ),
});

const addresses = z
  .array(z.string().refine((text) => isIP(text) !== 0, { error: "which is not an IP address. Give the host's ip." }))
  .optional();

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

const controlPlane = z.strictObject({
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

const document = z.record(z.string(), z.unknown()).optional();

const patches = z.record(
  z
    .string()
    .regex(/^\w[\w+.-]*\.(yaml|json)$/, 'which is not a patch\'s file name. Write it like "etcd+strategic.yaml".'),
  fileText,
);

const kubeadm = z.strictObject({
  clusterConfiguration: field(document, "Merged into the ClusterConfiguration of a new cluster.", fixed),
  kubeletConfiguration: field(document, "The KubeletConfiguration of a new cluster.", fixed),
  kubeProxyConfiguration: field(document, "The KubeProxyConfiguration of a new cluster.", fixed),
  initConfiguration: field(document, "Merged into the InitConfiguration of a new cluster."),
  joinConfiguration: field(document, "Merged into the JoinConfiguration of each host that joins."),
  upgradeConfiguration: field(document, "Merged into the UpgradeConfiguration of each upgrade, from Kubernetes 1.31."),
  patches: field(patches.optional(), "kubeadm's patch files by name, for init, join and upgrade."),
  certificateKey: field(
    z
      .string()
      .regex(
        /^[0-9a-f]{64}$/,
        'but it must be the 64 hex digits that "kubeadm init phase upload-certs --upload-certs" prints.',
      )
      .optional(),
    "Lets the first master join a control plane that no MachinePool runs.",
    secret,
  ),
});

const state = { onChange: "state" } as const;

export const options = {
  credentials: field(
    z.record(objectName, field(credential, "A login.", { typeName: "MachinePoolCredential" })).optional(),
    "Logins by the name that `credentialRef` gives. They come before Secrets of the same name.",
    state,
  ),
  ssh: field(ssh.optional(), "How hosts are reached and recognised.", state),
  install: field(
    install.optional(),
    "Where containerd, kubeadm and the kubelet come from when a host lacks the right version. The default is apt or dnf.",
    state,
  ),
  setup: field(setup.optional(), "Scripts, flags and variables for the hosts."),
  rollout: field(rollout.optional(), "The pace of upgrades and removals.", state),
  allowPodLoss,
  skipHosts: field(addresses, "Hosts to leave alone for now. They catch up when taken off this list.", state),
  forgetHosts: field(
    addresses,
    "Hosts that are gone for good. When one leaves the pool, its Node is deleted with no drain and no SSH.",
    state,
  ),
  resetHosts: field(
    addresses,
    "Hosts that may be reset before they join, although they belong to another cluster or carry another pool's claim. A Node that a pool of this cluster has is never taken.",
    state,
  ),
  controlPlane: field(controlPlane.optional(), "The cluster that a master pool creates."),
  kubeadm: field(kubeadm.optional(), "Further kubeadm configuration, in the API version of `spec.version`.", state),
};
