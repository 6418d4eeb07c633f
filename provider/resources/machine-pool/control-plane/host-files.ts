// The files on a host that each part of the configuration ends up in.
import { X509Certificate } from "node:crypto";
import { parse } from "yaml";
import { isPlainObject, sameJson, valueAt } from "../../../common/json";
import { canonicalAddress } from "../addresses";
import { PKI, STATIC_PODS } from "./paths";
import { compareSettings } from "./edits";
import { type Component, indexByName, listSettings, nameOf, type Part, type Setting } from "./settings";

export interface KubeadmFile {
  path: string;
  /** The private key that is replaced with it. */
  key?: string;
  /** The phase of `kubeadm init` that writes it. */
  phase: string;
  /** What a version of the file says. Two that say the same need no restart. */
  parse(text: string): unknown;
  listSettings(content: unknown): Setting[];
}

/** The flags of a static pod, as kubeadm's `extraArgs` would give them. */
export function listFlags(manifest: unknown): { name: string; value: string }[] {
  const words = ["command", "args"].flatMap((field) => valueAt(manifest, ["spec", "containers", 0, field]) ?? []);
  return words.flatMap((word) => {
    const [, name, value = ""] = /^--([^=]+)(?:=(.*))?$/s.exec(String(word)) ?? [];
    return name ? { name, value } : [];
  });
}

const manifestOf = (component: Component, name: string): KubeadmFile => ({
  path: `${STATIC_PODS}/kube-${name}.yaml`,
  phase: `control-plane ${name}`,
  parse: (text): unknown => parse(text),
  listSettings: (manifest) => listSettings({ cluster: { [component]: { extraArgs: listFlags(manifest) } } }),
});

const certificate: KubeadmFile = {
  path: `${PKI}/apiserver.crt`,
  key: `${PKI}/apiserver.key`,
  phase: "certs apiserver",
  parse: (text) =>
    (new X509Certificate(text).subjectAltName ?? "")
      .split(", ")
      .map((entry) => canonicalAddress(entry.replace(/^(DNS|IP Address):/, "")))
      .sort(),
  listSettings: (certSANs) => listSettings({ cluster: { apiServer: { certSANs } } }),
};

const kubelet: KubeadmFile = {
  path: "/var/lib/kubelet/config.yaml",
  phase: "kubelet-start",
  parse: (text): unknown => parse(text),
  listSettings: (content) => listSettings({ kubelet: isPlainObject(content) ? content : {} }),
};

export const HOST_FILES: Record<Part, KubeadmFile> = {
  certSANs: certificate,
  apiServer: manifestOf("apiServer", "apiserver"),
  controllerManager: manifestOf("controllerManager", "controller-manager"),
  scheduler: manifestOf("scheduler", "scheduler"),
  kubelet,
  kubeletResources: kubelet,
};

/** The names of what `present` has and `rendered` would undo, although no setting in `known` accounts for it. */
export function findEditsOnHost(file: KubeadmFile, present: unknown, rendered: unknown, known: Set<string>): string[] {
  if (sameJson(present, rendered)) return [];
  const before = file.listSettings(present);
  const had = indexByName(before);
  return compareSettings(before, file.listSettings(rendered))
    .map(nameOf)
    .filter((name) => had.has(name) && !known.has(name));
}
