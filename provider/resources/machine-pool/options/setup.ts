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

const MAX_FILES = 64;
const NOT_A_MODE = 'but it must be octal digits in quotes. Write it like "0644".';

const file = z.strictObject({
  path: field(
    z
      .string()
      .max(255)
      .regex(
        /^(\/(?!\.\.?(\/|$))[^/\p{Cc}]+)+$/u,
        'which is not the full path of a file. Write it like "/etc/modprobe.d/nvidia.conf", with no "." or ".." as a part.',
      ),
    "Where it goes. Missing folders are made.",
  ),
  content: field(fileText, "Its text, byte for byte, of at most 64 KiB.", secret),
  mode: field(
    z
      .string(NOT_A_MODE)
      .regex(/^[0-7]{3,4}$/, NOT_A_MODE)
      .optional(),
    "Its permissions in octal. Defaults to `0600`, for its owner alone.",
  ),
  owner: field(
    z
      .string()
      .regex(/^\w[\w.@-]*(:\w[\w.@-]*)?$/, 'which is not a user. Write it like "ops", "ops:adm" or "1000:1000".')
      .optional(),
    "`user` or `user:group`. Defaults to the owner of the file that the host had there, or else to root.",
  ),
});

const configure = z.strictObject({
  script: field(fileText.optional(), "Runs as root after the files are written. It may run again after a failure."),
  revision: field(oneLine.optional(), "Any text. Change it to run the same script, or only the reboot, once more."),
  drain: field(z.boolean().optional(), "Whether a host that has joined is drained first. Defaults to true.", {
    onChange: "state",
    keepEmpty: true,
  }),
  reboot: field(z.boolean().optional(), "Reboots each host after the script.", { onChange: "state" }),
});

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
  files: field(
    z
      .array(field(file, "A file.", { typeName: "MachinePoolFile" }))
      .max(MAX_FILES)
      .optional(),
    "Files on every host. A change rolls through the pool. A path that leaves the list gets back what the host had there.",
  ),
  configure: field(
    configure.optional(),
    "What follows the files, on a host that joins and whenever `files`, `script` or `revision` changes.",
  ),
  verify: field(
    fileText.optional(),
    "A script that has to succeed before a host joins, or goes back in service after a change or an upgrade.",
    { onChange: "state" },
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
