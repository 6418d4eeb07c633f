// Finds the pool of a backup, with its hosts' keys and logins: in a stack's state, or in the cluster that holds it.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { MODE_ANNOTATION, ownerOf } from "../provider/clients/kubernetes/annotations";
import type { Connection } from "../provider/clients/kubernetes/connection";
import { qualifiedName } from "../provider/clients/kubernetes/objects";
import { codeOf, FleetError, messageOf } from "../provider/common/errors";
import { isPlainObject, type JsonObject, valueAt } from "../provider/common/json";
import { decodeText, expandHome, listOf, printable, quote } from "../provider/common/text";
import { decodeOutputs } from "../provider/dynamic/state";
import type { ReadContext, ResourceRequest } from "../provider/framework/hooks";
import { Operation } from "../provider/framework/operations/operation";
import { Call, Session } from "../provider/framework/operations/session";
import type { State } from "../provider/framework/resource";
import type { AnyResourceType } from "../provider/framework/resource-type";
import { isUnreachableOrForbidden } from "../provider/framework/stores/clusters";
import { parseUrn, titleOf } from "../provider/framework/urn";
import { resourceTypes } from "../provider/resources";
import type { PoolTypes } from "../provider/resources/machine-pool/cli";

export interface PoolSource extends Connection {
  stack?: string;
  sshUser?: string;
  sshKey?: string;
}

const POOL = resourceTypes.find(({ className }) => className === "MachinePool") as AnyResourceType;
/** What marks a secret in an exported state. */
const SECRET_SIGNATURE = "4dabf18193072939515e22adb298388d";
const EXPORT_TIMEOUT_MS = 5 * 60_000;

/** Runs `work` as a refresh of the pool would be run. */
export async function withPool<T>(
  name: string,
  source: PoolSource,
  work: (context: ReadContext<ResourceRequest<PoolTypes>>) => Promise<T>,
): Promise<T> {
  const session = new Session(resourceTypes, (_urn, severity, message) => {
    if (severity === "warn") console.error(`warning: ${printable(message)}`);
  });
  const readsStack =
    source.stack !== undefined || (!source.kubeconfig && !source.context && isInProject(process.cwd()));
  const pools = readsStack ? await listPoolsOfStack(source.stack) : await listPoolsOfCluster(session, source);
  const state = await withLogin(choosePool(pools, name, readsStack ? "The stack" : "The cluster"), source);

  const call = new Call(session, state.urn);
  call.hideSecretsOf(state);
  const operation = new Operation(call, state, "read", state);
  const connection = source.kubeconfig || source.context ? source : state.args.cluster;
  try {
    // The object may know of newer hosts than the state, but a backup is worth most when the API server is down.
    await operation
      .open({ reach: () => session.clusters.reachRecorded(connection, state.clusterId) })
      .catch(unlessDown);
    await operation.object.read().catch(unlessDown);
    return await work(
      operation.readContext(operation.request() as unknown as ResourceRequest<PoolTypes>, "deployment"),
    );
  } catch (error) {
    if (!(error instanceof FleetError) && codeOf(error) === undefined) throw error;
    const lacksLogin = !readsStack && /credentials lacks/.test(messageOf(error));
    const hint = lacksLogin ? "\nRun this in the pool's Pulumi project, or pass --ssh-key or --ssh-user." : "";
    throw new FleetError(`${titleOf(state.urn)}: ${call.redactor.redactMessage(messageOf(error))}${hint}`);
  }
}

function unlessDown(error: unknown): void {
  if (!isUnreachableOrForbidden(error)) throw error;
}

function isInProject(folder: string): boolean {
  const hasProject = ["Pulumi.yaml", "Pulumi.yml"].some((file) => existsSync(join(folder, file)));
  return hasProject || (dirname(folder) !== folder && isInProject(dirname(folder)));
}

function revealSecret(_key: string, value: unknown): unknown {
  const isSecret = isPlainObject(value) && SECRET_SIGNATURE in value && typeof value.plaintext === "string";
  return isSecret ? JSON.parse(value.plaintext as string, revealSecret) : value;
}

async function listPoolsOfStack(stack: string | undefined): Promise<State[]> {
  const args = ["stack", "export", "--show-secrets", "--non-interactive", ...(stack ? [`--stack=${stack}`] : [])];
  const { stdout } = await promisify(execFile)("pulumi", args, {
    maxBuffer: Infinity,
    timeout: EXPORT_TIMEOUT_MS,
  }).catch((error: Error & { stderr?: string }) => {
    const cause = error.stderr?.trim().replace(/^error: /, "") || error.message;
    throw new FleetError(`Pulumi cannot read the stack: ${cause}\nTo go without it, pass --kubeconfig.`);
  });
  const resources = valueAt(JSON.parse(stdout, revealSecret), ["deployment", "resources"]) ?? [];
  return (resources as { type: string; outputs?: JsonObject }[]).flatMap(
    ({ type, outputs: { __provider, ...outputs } = {} }) =>
      type.endsWith(`compute-fleet:${POOL.className}`) && outputs.record ? decodeOutputs(outputs, POOL) : [],
  );
}

async function listPoolsOfCluster({ clusters }: Session, connection: Connection): Promise<State[]> {
  const objects = await (await clusters.reach(connection, undefined)).list(POOL.kind);
  return objects.map((object) => ({
    type: POOL,
    urn: ownerOf(object) ?? `urn:pulumi:::::compute-fleet:${POOL.className}::${object.metadata.name}`,
    args: { metadata: object.metadata, spec: object.spec } as unknown as State["args"],
    mode: object.metadata.annotations?.[MODE_ANNOTATION] === "controller" ? "controller" : "direct",
    privateState: {},
    secrets: {},
    unfinished: false,
  }));
}

function choosePool(pools: State[], name: string, place: string): State {
  const namesOf = ({ args, urn }: State): string[] => [
    qualifiedName(args.metadata),
    args.metadata.name,
    parseUrn(urn).name,
  ];
  const list = (some: State[]): string =>
    listOf(
      some.map(({ args }) => quote(qualifiedName(args.metadata))),
      "or",
    );
  const matching = pools.filter((pool) => namesOf(pool).includes(name));
  if (matching.length > 1) throw new FleetError(`${place} has several pools ${quote(name)}. Name ${list(matching)}.`);
  if (matching[0]) return matching[0];
  const masters = pools.filter(({ args }) => valueAt(args, ["spec", "role"]) === "master");
  const hint =
    masters.length > 0
      ? `Name ${list(masters)}.`
      : "It has no pool of masters, so check that it is the one that you meant.";
  throw new FleetError(`${place} has no MachinePool ${quote(name)}. ${hint}`);
}

/** The login of the flags takes the place of each that the hosts name. */
async function withLogin(state: State, { sshUser, sshKey }: PoolSource): Promise<State> {
  if (sshUser === undefined && sshKey === undefined) return state;
  const readKey = (path: string): Promise<string> =>
    readFile(expandHome(path)).then(decodeText, (error: unknown) => {
      throw new FleetError(`--ssh-key is ${quote(path)}, which cannot be read (${String(codeOf(error))}).`);
    });
  const login = { username: sshUser ?? "root", privateKey: sshKey === undefined ? undefined : await readKey(sshKey) };
  const { spec, credentials } = state.args as unknown as PoolTypes["args"];
  const logins = Object.fromEntries((spec.pool ?? []).map(({ credentialRef }) => [credentialRef.name, login]));
  return { ...state, args: { ...state.args, credentials: { ...credentials, ...logins } } };
}
