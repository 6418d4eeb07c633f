import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { unescape } from "node:querystring";
import { parseAllDocuments } from "yaml";
import { codeOf } from "../../common/errors";
import { isPlainObject, type JsonObject } from "../../common/json";
import { decodeText, expandHome, listOf, quote } from "../../common/text";
import { type Connection, isKubeconfigPath } from "./connection";
import { Unreachable } from "./errors";
import { type ClusterEntry, parseCluster, parseContext, parseUser, type UserEntry } from "./kubeconfig-entries";

/** The one context that a connection uses, with its file names made absolute. */
export interface KubeTarget {
  /** A URL with no login, no query and no final slash. */
  server: string;
  namespace: string;
  cluster: ClusterEntry;
  user: UserEntry;
  /** Where an `auth-provider` keeps its tokens, unless the kubeconfig was given as text. */
  tokenStore?: { path: string; user: string };
}

interface KubeconfigFile {
  config: JsonObject;
  path?: string;
}

type Section = "context" | "cluster" | "user";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const FILE_FIELDS = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
export const YAML_OPTIONS = { uniqueKeys: false, merge: true, logLevel: "silent" } as const;

/**
 * Finds and merges kubeconfig files as kubectl does, but never falls back on a cluster that nobody named. It runs no
 * program, and reads no file that a kubeconfig names.
 */
export function resolveTarget({ kubeconfig, context }: Connection, env: NodeJS.ProcessEnv = process.env): KubeTarget {
  const given = kubeconfig || env.KUBECONFIG;
  const files = given ? readGiven(given) : readExistingFiles(join(homedir(), ".kube", "config"));
  const name = context || files.map(({ config }) => config["current-context"]).find(Boolean);
  const names = files.flatMap((file) => listEntries(file, "context").map((item) => quote(item.name)));
  if (!kubeconfig && !name && names.length === 0 && isInPod(env)) return readServiceAccount(env);
  if (files.length === 0) {
    const wanted = context ? ` with the context ${quote(context)}` : "";
    throw new Unreachable(`No kubeconfig${wanted} was found. Set cluster.kubeconfig or KUBECONFIG.`);
  }

  const found = name ? findEntry(files, "context", name) : undefined;
  if (!found) {
    const problem = name ? `has no context ${quote(name)}` : "has no current context";
    const hint = names.length > 0 ? `Set cluster.context to ${listOf(names, "or")}.` : "Check cluster.kubeconfig.";
    throw new Unreachable(`The kubeconfig ${problem}. ${hint}`);
  }
  return resolveContext(files, parseContext(name, found.fields));
}

function resolveContext(files: KubeconfigFile[], context: ReturnType<typeof parseContext>): KubeTarget {
  const { cluster: clusterName = "", user: userName = "", namespace = "default" } = context;
  const fields = findEntry(files, "cluster", clusterName)?.fields;
  const address = typeof fields?.server === "string" ? withScheme(fields.server) : "";
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new Unreachable(`The kubeconfig has no server URL for the cluster ${quote(clusterName)}. Add one.`);
  }
  const found = findEntry(files, "user", userName);
  const user = parseUser(userName, found?.fields);
  return {
    server: address.replace(/(?<=:\/\/)[^/]*@|[?#].*/g, "").replace(/\/+$/, ""),
    namespace,
    cluster: parseCluster(clusterName, fields),
    user: selectCredentials(user, url),
    tokenStore: user["auth-provider"] && found?.path ? { path: found.path, user: userName } : undefined,
  };
}

/** As in Go, an address such as `host:8080` means plain HTTP. */
export function withScheme(address: string): string {
  return address.includes("://") ? address : `http://${address}`;
}

/** kubectl sends none of the user's credentials over plain HTTP, and a login in the URL comes before a token. */
function selectCredentials(user: UserEntry, { protocol, username, password }: URL): UserEntry {
  const kept: UserEntry =
    protocol === "https:" ? user : Object.fromEntries(Object.entries(user).filter(([field]) => /^as\b/.test(field)));
  return username ? { ...kept, username: unescape(username), password: unescape(password) } : kept;
}

function readGiven(kubeconfig: string): KubeconfigFile[] {
  if (!isKubeconfigPath(kubeconfig)) return [{ config: parseKubeconfig(kubeconfig, "given as text") }];
  const files = readExistingFiles(kubeconfig);
  if (files.length > 0) return files;
  throw new Unreachable(`The kubeconfig file ${quote(kubeconfig)} does not exist. Give a file's path, or its content.`);
}

function isInPod(env: NodeJS.ProcessEnv): boolean {
  return Boolean(env.KUBERNETES_SERVICE_HOST) && existsSync(`${SERVICE_ACCOUNT}/token`);
}

function readServiceAccount(env: NodeJS.ProcessEnv): KubeTarget {
  const { KUBERNETES_SERVICE_HOST: host = "", KUBERNETES_SERVICE_PORT: port } = env;
  const server = `https://${host.includes(":") ? `[${host}]` : host}:${port || 443}`;
  const [namespace, authority] = ["namespace", "ca.crt"]
    .map((name) => `${SERVICE_ACCOUNT}/${name}`)
    .map((path) => (existsSync(path) ? path : undefined));
  return {
    server,
    namespace: env.POD_NAMESPACE || (namespace && readCredentialFile(namespace).trim()) || "default",
    cluster: { server, "certificate-authority": authority },
    user: { tokenFile: `${SERVICE_ACCOUNT}/token` },
  };
}

function readExistingFiles(paths: string): KubeconfigFile[] {
  return (existsSync(paths) ? [paths] : paths.split(delimiter))
    .map(expandHome)
    .filter((path) => existsSync(path))
    .map((path) => ({ config: parseKubeconfig(readCredentialFile(path), quote(path)), path: resolve(path) }));
}

export function readCredentialFile(path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    throw new Unreachable(`Cannot read ${quote(path)} (${String(codeOf(error))}). Check the path and its permissions.`);
  }
}

/** The text of a field that is given either in base64, as `FIELD-data`, or as a file's name. */
export function readPem(entry: JsonObject, field: string): string | undefined {
  const [data, path] = [entry[`${field}-data`], entry[field]];
  if (typeof data === "string") return decodeText(Buffer.from(data, "base64"));
  return typeof path === "string" ? readCredentialFile(path) : undefined;
}

/** Only the first document counts. Errors give a line number only, since any line may hold a credential. */
function parseKubeconfig(text: string, origin: string): JsonObject {
  const [document] = parseAllDocuments(text, YAML_OPTIONS);
  const [error] = document?.errors ?? [];
  if (error) {
    throw new Unreachable(`The kubeconfig ${origin} is not valid YAML at line ${error.linePos?.[0].line}. Correct it.`);
  }
  let config: unknown;
  try {
    config = document?.toJS() ?? {};
  } catch {
    throw new Unreachable(
      `The kubeconfig ${origin} has a YAML alias that cannot be resolved. Quote a value that begins with *.`,
    );
  }
  if (isPlainObject(config)) return config;
  throw new Unreachable(`The kubeconfig ${origin} has no clusters or contexts. If it is in base64, decode it first.`);
}

function listEntries({ config }: KubeconfigFile, section: Section): JsonObject[] {
  const list = config[`${section}s`];
  return Array.isArray(list) ? list.filter(isPlainObject) : [];
}

/** The first file that has the name gives the whole entry, even an empty one. */
function findEntry(
  files: KubeconfigFile[],
  section: Section,
  name: unknown,
): { fields: JsonObject; path?: string } | undefined {
  for (const file of files) {
    const [entry, twin] = listEntries(file, section).filter((item) => (item.name ?? "") === name);
    if (twin) throw new Unreachable(`The kubeconfig has two ${section}s named ${quote(name)} in one file. Remove one.`);
    if (!entry) continue;
    const fields = isPlainObject(entry[section]) ? entry[section] : {};
    return { fields: withAbsolutePaths(fields, file.path ? dirname(file.path) : process.cwd()), path: file.path };
  }
  return undefined;
}

function withAbsolutePaths(fields: JsonObject, directory: string): JsonObject {
  const result = { ...fields };
  for (const field of FILE_FIELDS) {
    const path = fields[field];
    if (typeof path === "string" && path) result[field] = resolve(directory, path);
  }
  const { exec } = fields;
  if (isPlainObject(exec) && typeof exec.command === "string" && /[/\\]/.test(exec.command)) {
    result.exec = { ...exec, command: resolve(directory, exec.command) };
  }
  return result;
}
