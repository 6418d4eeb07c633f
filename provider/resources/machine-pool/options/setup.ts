// What the program sets on each host.
import { z } from "zod";
import { field } from "../../../framework/schema/fields";
import { fileText, oneLine, secret } from "./formats";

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

export const setup = z.strictObject({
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
