import { Document, isCollection, isMap, isScalar, isSeq, parseAllDocuments, parseDocument } from "yaml";
import { Scalar, stringify, visit, YAMLSeq } from "yaml";
import { FleetError } from "../../../common/errors";
import { quote } from "../../../common/text";
import type { JsonObject } from "../../../common/json";
import type { InventoryVolume } from "../inventory";
import { trimUserData } from "./recipe";
import { findUserDataProblem } from "./checks";

export interface NodeIdentity {
  hostname: string;
  providerID: string;
  volumes: readonly InventoryVolume[];
}

const CRI_SOCKET = "unix:///var/run/containerd/containerd.sock";
const JOIN_FILE = "/run/kubeadm/kubeadm-join-config.yaml";
/** Where kubeadm's unit reads extra flags, on Debian and on SUSE or Red Hat. */
const KUBELET_DEFAULTS = ["/etc/default/kubelet", "/etc/sysconfig/kubelet"];

/** Every scalar stays the text that it was, since cloud-init's YAML 1.1 reads `0640` and `no` unlike a newer one. */
const AS_TEXT = { schema: "failsafe", uniqueKeys: false, logLevel: "silent" } as const;
const UNFOLDED = { lineWidth: 0 };

class UnusableUserData extends Error {}

const quoted = (text: string): Scalar => Object.assign(new Scalar(text), { type: Scalar.QUOTE_DOUBLE });

/** A cloud-config that runs `kubeadm join` with this configuration. */
export function joinUserData(configuration: JsonObject): string {
  const content = stringify(configuration, { version: "1.1", ...UNFOLDED });
  const config = {
    write_files: [{ path: JOIN_FILE, owner: "root:root", permissions: "0600", content }],
    runcmd: [["kubeadm", "join", "--config", JOIN_FILE]],
  };
  return `#cloud-config\n${stringify(config, { version: "1.1", ...UNFOLDED })}`;
}

/** Gives the user data this host's name, provider id and volumes. `source` names it in an error, which never quotes it. */
export function normaliseUserData(userData: string, identity: NodeIdentity, source: string): string {
  try {
    const problem = findUserDataProblem(userData);
    if (problem) throw new UnusableUserData(problem);
    const text = trimUserData(userData);
    const header = /^(?:#.*(?:\n|$))*/.exec(text)?.[0] ?? "";
    const config = parseDocument(text.slice(header.length), AS_TEXT) as Document;
    assertParsed(config, "", header.split("\n").length - 1);
    config.contents ??= config.createNode({});
    if (!isMap(config.contents))
      throw new UnusableUserData("is not a map of cloud-init's keys. Check its indentation.");

    config.set("hostname", quoted(identity.hostname));
    identifyKubelet(config, identity);
    mountVolumes(config, identity.volumes);
    assertNoBareTemplate(config);
    return `${header.trimEnd()}\n${config.toString(UNFOLDED)}`;
  } catch (error) {
    throw error instanceof UnusableUserData ? new FleetError(`${source} ${error.message}`) : error;
  }
}

/** What `normaliseUserData` would throw, before there is a host. `secretName` is the Secret that the text came from. */
export function findUserDataError(userData: string, secretName?: string): string | undefined {
  const source = secretName === undefined ? "bootstrap.userData" : `The value of the Secret ${quote(secretName)}`;
  try {
    normaliseUserData(userData, { hostname: "host", providerID: "baremetal:///host", volumes: [] }, source);
    return undefined;
  } catch (error) {
    if (error instanceof FleetError) return error.message;
    throw error;
  }
}

function assertParsed(document: Document, where: string, linesBefore: number = 0): void {
  const [error] = document.errors;
  if (!error) return;
  const line = (error.linePos?.[0].line ?? 1) + linesBefore;
  throw new UnusableUserData(
    `is not valid YAML at line ${line}${where} (${error.code}). Correct it, and keep Jinja inside quoted values.`,
  );
}

/** Unquoted, `{{ name }}` parses as two nested maps, and would not be written back as it was. */
function assertNoBareTemplate(document: Document): void {
  visit(document, {
    Pair(_, { key }) {
      if (isCollection(key))
        throw new UnusableUserData("has a value that begins with {{ and is not quoted. Put quotes around it.");
    },
  });
}

function isBlank(node: unknown): boolean {
  return !node || (isScalar(node) && /^(|~|null)$/.test(String(node.value)));
}

function listAt(document: Document, key: string): YAMLSeq {
  if (isBlank(document.get(key, true))) document.set(key, new YAMLSeq());
  const list = document.get(key);
  if (!isSeq(list)) throw new UnusableUserData(`has a ${key} that is not a list. Write it out as one.`);
  return list;
}

/** A script may hold one in a here-document, and is no YAML. */
function isKubeadmConfig(content: string): boolean {
  return !content.startsWith("#!") && /^\s*"?kind"?: *["']?(Join|Init)Configuration\b/m.test(content);
}

function identifyKubelet(config: Document, identity: NodeIdentity): void {
  const list = listAt(config, "write_files");
  const files = list.items.filter((file) => isMap(file));
  const kubeadmFiles = files.filter((file) => isKubeadmConfig(String(file.get("content"))));
  for (const file of kubeadmFiles) {
    const content = identifyInKubeadmConfig(String(file.get("content")), identity);
    file.set("content", Object.assign(new Scalar(content), { type: Scalar.BLOCK_LITERAL }));
  }
  if (kubeadmFiles.length > 0) return;

  if (files.some((file) => KUBELET_DEFAULTS.includes(String(file.get("path"))))) {
    throw new UnusableUserData(
      "writes the kubelet's flags and has no JoinConfiguration, so the provider id has nowhere to go. Move the flags to a JoinConfiguration in write_files.",
    );
  }
  const content = `KUBELET_EXTRA_ARGS=--provider-id=${identity.providerID} --hostname-override=${identity.hostname}\n`;
  for (const path of KUBELET_DEFAULTS) list.add(config.createNode({ path, content }));
}

function identifyInKubeadmConfig(kubeadmConfig: string, identity: NodeIdentity): string {
  const documents: Document[] = parseAllDocuments(kubeadmConfig, AS_TEXT);
  for (const document of documents) {
    assertParsed(document, " of its kubeadm configuration");
    if (!isMap(document.contents)) continue;
    const kind = document.get("kind");
    if (
      kind === "InitConfiguration" ||
      (kind === "JoinConfiguration" && !isBlank(document.get("controlPlane", true)))
    ) {
      throw new UnusableUserData(
        "sets up a control plane, but direct mode makes workers only. Use a MachinePool, or controller mode.",
      );
    }
    if (kind === "JoinConfiguration") setNodeRegistration(document, identity);
    assertNoBareTemplate(document);
  }
  return documents.map((document) => document.toString(UNFOLDED)).join("");
}

function setNodeRegistration(join: Document, { hostname, providerID }: NodeIdentity): void {
  if (!isMap(join.get("nodeRegistration"))) join.set("nodeRegistration", join.createNode({}));
  const at = (key: string): string[] => ["nodeRegistration", key];
  join.setIn(at("name"), quoted(hostname));
  if (isBlank(join.getIn(at("criSocket"), true))) join.setIn(at("criSocket"), quoted(CRI_SOCKET));

  // Up to v1beta3 the flags are a map, and since then a list.
  if (!isCollection(join.getIn(at("kubeletExtraArgs")))) {
    join.setIn(at("kubeletExtraArgs"), join.createNode(/v1beta[123]$/.test(String(join.get("apiVersion"))) ? {} : []));
  }
  const flags = join.getIn(at("kubeletExtraArgs"));
  if (isMap(flags)) flags.set("provider-id", quoted(providerID));
  if (isSeq(flags)) {
    const others = flags.items.filter((flag) => !isMap(flag) || flag.get("name") !== "provider-id");
    flags.items = [...others, join.createNode({ name: "provider-id", value: quoted(providerID) })];
  }
}

/** A host whose required volume is missing does not join, so a Ready Node vouches for its storage. */
function mountVolumes(config: Document, volumes: readonly InventoryVolume[]): void {
  for (const { filesystemUUID, mountPath, filesystemType, mountOptions = [], effectiveRequired } of volumes) {
    const options = ["defaults", ...mountOptions, "nofail"].join(",");
    const entry = [`UUID=${filesystemUUID}`, mountPath, filesystemType, options, "0", "2"];
    listAt(config, "mounts").add(config.createNode(entry.map(quoted)));
    if (!effectiveRequired) continue;
    listAt(config, "runcmd").items.unshift(quoted(`mountpoint -q '${mountPath.replaceAll("'", "'\\''")}' || exit 1`));
  }
}
