import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { parseDocument } from "yaml";
import { codeOf } from "../../common/errors";
import { isPlainObject, type JsonObject } from "../../common/json";
import { decodeText, expandHome, listOf, quote } from "../../common/text";
import { Unreachable } from "./errors";
import { type Connection, isKubeconfigPath } from "./connection";

/** The one context that a connection uses, with its file names made absolute. */
export interface KubeTarget {
  server: string;
  namespace: string;
  cluster: JsonObject;
  user: JsonObject;
}

interface KubeconfigFile {
  config: JsonObject;
  directory: string;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const FILE_FIELDS = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/**
 * Finds and merges kubeconfig files as kubectl does. The client library is not used for this: it lets the last file
 * win, refuses repeated names, ignores `tokenFile`, quotes the file in its errors and falls back on localhost.
 */
export function resolveTarget({ kubeconfig, context }: Connection, env: NodeJS.ProcessEnv = process.env): KubeTarget {
  const files = kubeconfig ? readGiven(kubeconfig) : readAmbient(env);
  if (files.length === 0) return readServiceAccount(env);

  const name = context ?? files.map(({ config }) => config["current-context"]).find(Boolean);
  const chosen = findEntry(files, "context", name);
  if (!chosen) {
    const names = files.flatMap((file) => listEntries(file, "context").map((item) => quote(item.name)));
    const problem = name ? `has no context ${quote(name)}` : "has no current context";
    const hint = names.length > 0 ? `Set cluster.context to ${listOf(names, "or")}.` : "Check cluster.kubeconfig.";
    throw new Unreachable(`The kubeconfig ${problem}. ${hint}`);
  }
  const cluster = findEntry(files, "cluster", chosen.cluster);
  if (typeof cluster?.server !== "string" || !URL.canParse(cluster.server)) {
    throw new Unreachable(`The kubeconfig has no server URL for the cluster ${quote(chosen.cluster)}. Add one.`);
  }
  return {
    server: cluster.server.replace(/\/+$/, ""),
    namespace: typeof chosen.namespace === "string" && chosen.namespace ? chosen.namespace : "default",
    cluster,
    user: findEntry(files, "user", chosen.user) ?? {},
  };
}

function readGiven(kubeconfig: string): KubeconfigFile[] {
  if (!isKubeconfigPath(kubeconfig)) return [parseKubeconfig(kubeconfig, "given as text", process.cwd())];
  const files = readExistingFiles(kubeconfig);
  if (files.length > 0) return files;
  throw new Unreachable(`The kubeconfig file ${quote(kubeconfig)} does not exist. Give a file's path, or its content.`);
}

function readAmbient(env: NodeJS.ProcessEnv): KubeconfigFile[] {
  return env.KUBECONFIG ? readGiven(env.KUBECONFIG) : readExistingFiles(join(homedir(), ".kube", "config"));
}

function readServiceAccount({
  KUBERNETES_SERVICE_HOST: host,
  KUBERNETES_SERVICE_PORT: port,
}: NodeJS.ProcessEnv): KubeTarget {
  if (!host || !existsSync(`${SERVICE_ACCOUNT}/token`)) {
    throw new Unreachable("No kubeconfig was found. Set cluster.kubeconfig or KUBECONFIG.");
  }
  const server = `https://${host.includes(":") ? `[${host}]` : host}:${port ?? 443}`;
  return {
    server,
    namespace: readFileSync(`${SERVICE_ACCOUNT}/namespace`, "utf8").trim(),
    cluster: { server, "certificate-authority": `${SERVICE_ACCOUNT}/ca.crt` },
    user: { tokenFile: `${SERVICE_ACCOUNT}/token` },
  };
}

function readExistingFiles(paths: string): KubeconfigFile[] {
  return (existsSync(paths) ? [paths] : paths.split(delimiter))
    .map(expandHome)
    .filter((path) => existsSync(path))
    .map((path) => parseKubeconfig(readCredentialFile(path), quote(path), dirname(resolve(path))));
}

export function readCredentialFile(path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    throw new Unreachable(`Cannot read ${quote(path)} (${String(codeOf(error))}). Check the path and its permissions.`);
  }
}

/** Errors give a line number only, since any line may hold a credential. */
function parseKubeconfig(text: string, origin: string, directory: string): KubeconfigFile {
  const document = parseDocument(text, { uniqueKeys: false, merge: true });
  const [error] = document.errors;
  if (error) {
    throw new Unreachable(`The kubeconfig ${origin} is not valid YAML at line ${error.linePos?.[0].line}. Correct it.`);
  }
  const config: unknown = document.toJS() ?? {};
  if (isPlainObject(config)) return { config, directory };
  throw new Unreachable(`The kubeconfig ${origin} has no clusters or contexts. If it is in base64, decode it first.`);
}

function listEntries({ config }: KubeconfigFile, section: string): JsonObject[] {
  const list = config[`${section}s`];
  return Array.isArray(list) ? list.filter(isPlainObject) : [];
}

function findEntry(
  files: KubeconfigFile[],
  section: "context" | "cluster" | "user",
  name: unknown,
): JsonObject | undefined {
  for (const file of files) {
    const found = listEntries(file, section).find((item) => item.name === name)?.[section];
    if (isPlainObject(found)) return withAbsolutePaths(found, file.directory);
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
