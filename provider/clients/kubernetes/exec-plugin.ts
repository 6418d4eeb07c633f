// A kubeconfig's `exec`: a program that prints an ExecCredential.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import { parse } from "yaml";
import { z } from "zod";
import { formatMs } from "../../common/duration";
import { codeOf } from "../../common/errors";
import { printable, quote } from "../../common/text";
import { withTimeout } from "../../common/wait";
import { type KubeTarget, YAML_OPTIONS } from "./kubeconfig";
import type { ExecConfig } from "./kubeconfig-entries";

/** Long enough for a person to log in with a browser. */
const TIMEOUT_MS = 300_000;
const CLUSTER_EXTENSION = "client.authentication.k8s.io/exec";

const CREDENTIAL = z.object({
  apiVersion: z.string(),
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
  }),
});

type Status = z.output<typeof CREDENTIAL>["status"];

/** The plugin's standard error is ours, so that a login code is seen while the plugin waits. */
export async function runExecPlugin(exec: ExecConfig, target: KubeTarget, authority?: string): Promise<Status> {
  const plugin = `The exec plugin "${printable(exec.command)}"`;
  const interactive = exec.interactiveMode !== "Never" && isatty(0);
  if (exec.interactiveMode === "Always" && !interactive) {
    throw new Error(
      `${plugin} has interactiveMode "Always", and there is no terminal to read from, as there never is under Pulumi. ` +
        'Set it to "IfAvailable", and log in with kubectl first.',
    );
  }
  const cluster = exec.provideClusterInfo ? describeCluster(target, authority) : undefined;
  const info = { kind: "ExecCredential", apiVersion: exec.apiVersion, spec: { cluster, interactive } };
  const variables = Object.fromEntries((exec.env ?? []).map(({ name, value = "" }) => [name, value]));
  const child = spawn(exec.command, exec.args ?? [], {
    env: { ...process.env, ...variables, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
  });
  const ended = once(child, "exit").catch((error: unknown) => {
    const hint =
      exec.installHint?.trim().replace(/[^\n]+/g, printable) ?? "Install it, or correct the kubeconfig's command.";
    throw new Error(`${plugin} cannot be started (${String(codeOf(error))}). ${hint}`);
  });
  const [output] = await withTimeout(Promise.all([text(child.stdout), ended]), TIMEOUT_MS, () => {
    child.kill();
    child.stdout.destroy();
    return new Error(`${plugin} did not finish in ${formatMs(TIMEOUT_MS)}. Log in with kubectl first.`);
  });
  if (child.exitCode !== 0) {
    const end = child.signalCode ?? `exit code ${child.exitCode}`;
    throw new Error(`${plugin} failed with ${end}. See what it printed, or log in with kubectl first.`);
  }
  const status = parseStatus(output, exec.apiVersion);
  if (typeof status === "string") throw new Error(`${plugin} printed ${status}. Check the kubeconfig's user.`);
  return status;
}

function describeCluster({ cluster }: KubeTarget, authority?: string): object {
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": authority && Buffer.from(authority).toString("base64"),
    "proxy-url": cluster["proxy-url"],
    "disable-compression": cluster["disable-compression"] || undefined,
    config: cluster.extensions?.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null,
  };
}

/** The status, or what is wrong with it in words that quote no credential. */
function parseStatus(output: string, apiVersion: string): Status | string {
  let credential: z.output<typeof CREDENTIAL>;
  try {
    credential = CREDENTIAL.parse(parse(output, { ...YAML_OPTIONS, logLevel: "error" }));
  } catch {
    return "no valid ExecCredential with a status";
  }
  const { status } = credential;
  if (credential.apiVersion !== apiVersion)
    return `the apiVersion ${quote(credential.apiVersion)}, not ${quote(apiVersion)}`;
  if (!status.clientCertificateData !== !status.clientKeyData) return "only one of a certificate and its key";
  return status.token || status.clientCertificateData ? status : "neither a token nor a certificate";
}
