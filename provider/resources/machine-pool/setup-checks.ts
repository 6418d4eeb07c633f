// The checks of `setup.files` and `setup.configure` that need nothing but the arguments.
import { quote } from "../../common/text";
import { type Diagnostic, error, warning } from "../../framework/diagnostics";
import type { Check } from "../../framework/resource-type";
import type { PoolArgs, PoolTypes } from "./schema";

/** Paths that the list cannot have, each with the reason and the way out. */
const RESERVED: [RegExp, string][] = [
  [/^\/(proc|sys|dev|run|var\/run)(\/|$)/, "a reboot would lose it. Use a path under /etc, or write it in a script."],
  [/^\/var\/(lib|log|backups)\/compute-fleet(\/|$)/, "that folder is this package's own. Use another."],
  [/^\/etc\/containerd\/config\.toml$/, "the pool writes that. Put a drop-in in /etc/containerd/conf.d."],
  [/^\/var\/lib\/kubelet\/(config\.yaml|kubeadm-flags\.env)$/, "kubeadm writes that. Use setup.kubeletArgs."],
  [
    /^\/etc\/kubernetes\/manifests\/(etcd|kube-(apiserver|controller-manager|scheduler))\.yaml$/,
    "kubeadm writes that. Use kubeadm.clusterConfiguration or kubeadm.patches.",
  ],
  [
    /^\/etc\/kubernetes\/((super-)?admin|(bootstrap-)?kubelet|controller-manager|scheduler)\.conf$|^\/etc\/kubernetes\/pki\/(etcd\/|(ca|sa|apiserver|front-proxy)[.-])/,
    "kubeadm writes that. Use another name.",
  ],
];

function* checkFilePaths({ setup }: PoolArgs): Iterable<Diagnostic> {
  const paths = (setup?.files ?? []).map(({ path }) => path);
  for (const [index, path] of paths.entries()) {
    const refuse = (clause: string): Diagnostic =>
      error(["setup", "files", index, "path"], `setup.files[${index}].path is ${quote(path)}, ${clause}`);
    const reason = RESERVED.find(([pattern]) => pattern.test(path))?.[1];
    const inside = paths.find((other) => other.startsWith(`${path}/`));
    if (reason) yield refuse(`but ${reason}`);
    if (inside) yield refuse(`which is the folder of ${quote(inside)}. List only files.`);
    if (paths.indexOf(path) < index) yield refuse(`and so is setup.files[${paths.indexOf(path)}].path. List it once.`);
  }
}

function* checkLineEndings({ setup }: PoolArgs): Iterable<Diagnostic> {
  for (const [index, { path, content }] of (setup?.files ?? []).entries()) {
    if (!/^\ufeff|\r\n/.test(content)) continue;
    yield warning(
      ["setup", "files", index, "path"],
      `setup.files writes ${quote(path)} as it is, with Windows line endings or a byte order mark. Few Linux programs read those.`,
    );
  }
}

function* checkRebootIsDrained({ setup }: PoolArgs): Iterable<Diagnostic> {
  if (!setup?.configure?.reboot || setup.configure.drain !== false) return;
  yield error(
    ["setup", "configure", "drain"],
    "setup.configure.drain is false, but a reboot would end the host's pods, whatever their budgets say. Remove drain, or reboot.",
  );
}

export const setupChecks: Check<PoolTypes>[] = [checkFilePaths, checkLineEndings, checkRebootIsDrained];
