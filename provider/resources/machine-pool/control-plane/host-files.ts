// The files on a host that each part of the configuration ends up in.
import { X509Certificate } from "node:crypto";
import { parse } from "yaml";
import { isPlainObject, sameJson, valueAt } from "../../../common/json";
import { canonicalAddress } from "../addresses";
import { KUBELET_CONFIG_FILE, PKI, STATIC_PODS } from "./paths";
import { compareSettings } from "./edits";
import { type Component, indexByName, listSettings, nameOf, type Part, partOf, type Setting } from "./settings";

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
  const words = ["command", "args"].flatMap(
    (field): unknown => valueAt(manifest, ["spec", "containers", 0, field]) ?? [],
  );
  return words.flatMap((word) => {
    const [, name, value = ""] = /^--([^=]+)(?:=(.*))?$/s.exec(String(word)) ?? [];
    return name ? { name, value } : [];
  });
}

const manifestOf = (component: Component, name: string): KubeadmFile => ({
  path: `${STATIC_PODS}/kube-${name}.yaml`,
  phase: `control-plane ${name}`,
  parse: (text): unknown => parse(text),
  listSettings(manifest) {
    const extraEnvs = valueAt(manifest, ["spec", "containers", 0, "env"]);
    const extraVolumes = valueAt(manifest, ["spec", "volumes"]);
    return listSettings({ cluster: { [component]: { extraArgs: listFlags(manifest), extraEnvs, extraVolumes } } });
  },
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
  path: KUBELET_CONFIG_FILE,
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

/** The names of the settings that account for a difference between a host's file and the new one. */
export interface KnownSettings {
  /** Those that the program has ever changed. */
  changed: string[];
  /** Those of the ConfigMaps. */
  stored: string[];
}

export interface FileChange {
  /** The host's own settings, which the new file would undo. */
  lost: string[];
  /** Those for which the host has another value than the ConfigMaps, through no change of the program. */
  replaced: string[];
  /** Those that decide which pods the kubelet admits. */
  resources: string[];
}

/** Release 0.1 let kubeadm copy its proxy into the manifests, which an upgrade drops too. */
const PROXY = /\.extraEnvs\.\w+_proxy$/i;

/** `undefined` if the two versions say the same. */
export function compareHostFile(
  file: KubeadmFile,
  texts: { present: string; rendered: string },
  { changed, stored }: KnownSettings,
): FileChange | undefined {
  const [present, rendered] = [file.parse(texts.present), file.parse(texts.rendered)];
  if (sameJson(present, rendered)) return undefined;
  const before = file.listSettings(present);
  const had = indexByName(before);
  const differences = compareSettings(before, file.listSettings(rendered));
  const unasked = differences.map(nameOf).filter((name) => had.has(name) && !changed.includes(name));
  const isExpected = (name: string): boolean => stored.includes(name) || PROXY.test(name);
  return {
    lost: unasked.filter((name) => !isExpected(name)),
    replaced: unasked.filter(isExpected),
    resources: differences.filter((setting) => partOf(setting) === "kubeletResources").map(nameOf),
  };
}
