// The checks of a machine's create or update against what has been observed.
import { DamagedAnnotation } from "../../../clients/kubernetes/json-annotation";
import { plainVersion } from "../../../clients/kubernetes/nodes/versions";
import { quote } from "../../../common/text";
import { DELETED_OUTSIDE, type Diagnostic, error, warning } from "../../../framework/diagnostics";
import { ifKnown } from "../../../framework/unknown";
import { allocationOf, countInState, describeInventoryStates, type InventoryMember } from "../inventory";
import { membersOf } from "../pool/manifest";
import { type Args as PoolArgs, POOL } from "../pool/schema";
import { type InventorySnapshot, inventoryStatesOf } from "../snapshot";
import { describeMissingSecret } from "./bootstrap-secret";
import { describeCatalogMiss, imageIn } from "./catalog";
import { checkArgumentsOfMode, findUserDataProblem, statedModeOf } from "./checks";
import { lacksClaimRecord } from "./host";
import { type MachineDeployRequest as Request, type ObservedMachine, replacesNamesake } from "./observe";
import { slotsOf } from "./rollout";
import { type Args, describeMissingPool, MACHINE, POOL_NAME_PATH, poolRefOf } from "./schema";
import { findUserDataError } from "./user-data";

const AS_IT_IS = "Take it over as it is, and edit it afterwards.";

function* checkDecidedMode({ args, mode }: Request): Iterable<Diagnostic> {
  if (!statedModeOf(args)) yield* checkArgumentsOfMode(args, mode);
}

/** A catalog that is missing may yet be made by this deployment, unless a delete is about to depend on it. */
function* checkVersionInCatalog({ args }: Request, { catalog, stage }: ObservedMachine): Iterable<Diagnostic> {
  if (!catalog || imageIn(catalog.configMap, args.version ?? "")) return;
  const severity = catalog.configMap || stage === "beforeDelete" ? error : warning;
  yield severity(["version"], describeCatalogMiss(args, catalog.configMap));
}

/** Not among the checks of the arguments, so that only a preview with a change loads the YAML parser. */
function* checkUserDataParses({ args: { bootstrap }, mode }: Request): Iterable<Diagnostic> {
  if (mode !== "direct" || bootstrap?.userData === undefined || findUserDataProblem(bootstrap.userData)) return;
  const path = ["bootstrap", "userData"];
  const problem = findUserDataError(bootstrap.userData);
  if (problem) yield error(path, problem);
  if (/kubeadm|JoinConfiguration/.test(bootstrap.userData)) return;
  yield warning(
    path,
    "bootstrap.userData does not mention kubeadm. It takes the place of the join that is made for you, so the machine is ready only if something else joins the host.",
  );
}

/** The machines that hold one of these hosts. */
function findHolders(members: InventoryMember[], { inventories }: InventorySnapshot): Set<string | undefined> {
  return new Set(members.flatMap(({ name }) => inventories.get(name) ?? []).map((host) => allocationOf(host).machine));
}

/** Only a warning, since other stacks and the rest of this deployment may yet free a host. */
function* forecastFreeHost(request: Request, { capacity, stage }: ObservedMachine): Iterable<Diagnostic> {
  if (!capacity || stage !== "preview") return;
  const { args, program, replaces } = request;
  const { name, namespace } = args.metadata;
  const ref = poolRefOf(args);
  const pool = program.find<PoolArgs>(POOL.kind, ref) ?? capacity.pool;
  if (!pool) {
    yield (replaces ? error : warning)(POOL_NAME_PATH, describeMissingPool(ref));
    return;
  }

  const members = membersOf(pool);
  const holders = findHolders(members, capacity.snapshot);
  const freedBy = args.onDelete === "release" ? undefined : replaces?.args.metadata.name;
  if (holders.has(name) || holders.has(freedBy ?? name)) return;
  const isRival = ({ metadata, spec }: Args): boolean =>
    metadata.namespace === namespace && spec.machineInventoryPoolRef.name === ref.name && !holders.has(metadata.name);
  const rivals = program.all<Args>(MACHINE.kind).filter((other) => ifKnown(() => isRival(other))).length;
  const states = inventoryStatesOf(ref.name, members, capacity.snapshot);
  if (countInState(states, "available") > rivals) return;
  const demand =
    rivals > 0 ? `, and ${rivals} more of this program's machines ${rivals === 1 ? "needs" : "need"} one` : "";
  yield warning(
    POOL_NAME_PATH,
    `spec.machineInventoryPoolRef.name is ${quote(ref.name)}, which will have no free host${demand}. ${describeInventoryStates(states)} Add hosts to the pool.`,
  );
}

function* checkPoolStillExists({ args, program }: Request, { capacity, hosts }: ObservedMachine): Iterable<Diagnostic> {
  const ref = poolRefOf(args);
  if (!capacity || capacity.pool || hosts.length > 0 || !program.isUnchanged(POOL.kind, ref)) return;
  yield error(POOL_NAME_PATH, `spec.machineInventoryPoolRef.name is ${quote(ref.name)}, ${DELETED_OUTSIDE}`);
}

function* checkReplacementHasHost({ args }: Request, observed: ObservedMachine): Iterable<Diagnostic> {
  const { capacity, replacement, stage } = observed;
  if (!capacity || stage !== "beforeDelete") return;
  const ref = poolRefOf(args);
  if (!capacity.pool || !replacement) {
    yield error(POOL_NAME_PATH, describeMissingPool(ref));
    return;
  }
  if (replacement.clusterNameProblem) yield error(POOL_NAME_PATH, replacement.clusterNameProblem);

  const members = membersOf(capacity.pool);
  const holders = findHolders(members, capacity.snapshot);
  const ahead = replacement.ahead.filter((name) => !holders.has(name)).length;
  const states = inventoryStatesOf(ref.name, members, capacity.snapshot);
  if (replacement.freesHost || countInState(states, "available") > ahead) return;
  yield error(
    POOL_NAME_PATH,
    `spec.machineInventoryPoolRef.name is ${quote(ref.name)}, which has no free host for the replacement` +
      `${ahead > 0 ? ` after the ${ahead} ahead of it` : ""}. ${describeInventoryStates(states)} Add a host to the pool.`,
  );
}

function* checkReplacementHasUserData({ args }: Request, { replacement }: ObservedMachine): Iterable<Diagnostic> {
  const name = args.bootstrap?.secretName;
  if (!replacement || name === undefined) return;
  const problem = replacement.userData
    ? findUserDataError(replacement.userData, name)
    : describeMissingSecret({ name, namespace: args.metadata.namespace });
  if (problem) yield error(["bootstrap", "secretName"], problem);
}

/** A host's claim outlives an object that someone deleted, and may belong to any stack. */
export function isClaimWithoutObject(request: Request, { hosts }: ObservedMachine): boolean {
  return hosts.length > 0 && !request.prior && !request.object && !replacesNamesake(request);
}

function* checkClaimWithoutObject(request: Request, observed: ObservedMachine): Iterable<Diagnostic> {
  if (!isClaimWithoutObject(request, observed)) return;
  const { args } = request;
  for (const { name, inventory } of observed.hosts) {
    const { pool } = allocationOf(inventory);
    if (!args.adopt) {
      yield error(
        ["metadata", "name"],
        `metadata.name is ${quote(args.metadata.name)}, but a machine of that name, whose object is gone, still holds ` +
          `the host ${quote(name)}. Run \`pulumi up --refresh\` in its stack, choose another name, or set adopt: true to take that host.`,
      );
    } else if (pool !== undefined && pool !== poolRefOf(args).name) {
      yield error(
        POOL_NAME_PATH,
        `spec.machineInventoryPoolRef.name is ${quote(poolRefOf(args).name)}, but its host ${quote(name)} is in the pool ${quote(pool)}. ${AS_IT_IS}`,
      );
    }
  }
}

/** An operator keeps no record of what it installed, so the arguments must agree with what the Node tells. */
function* checkOperatorsVersion({ args }: Request, { hosts }: ObservedMachine): Iterable<Diagnostic> {
  for (const { name, node } of hosts.filter(lacksClaimRecord)) {
    const running = node?.status?.nodeInfo?.kubeletVersion;
    if (args.version === undefined || !running || plainVersion(running) === plainVersion(args.version)) continue;
    yield error(
      ["version"],
      `version is ${quote(args.version)}, but the host ${quote(name)} runs ${quote(running)}. ${AS_IT_IS}`,
    );
  }
}

function* warnOfLostHost({ status, mode }: Request, { hosts, stage }: ObservedMachine): Iterable<Diagnostic> {
  const former = status?.phase === "Preparing" ? undefined : status?.machineInventoryRef?.name;
  if (mode !== "direct" || stage !== "deployment" || !former || hosts.some(({ name }) => name === former)) return;
  yield warning(
    [],
    `The MachineInventory ${quote(former)} is gone or no longer marked as this machine's, so it is left alone.`,
  );
}

/** For a machine that needs a rollout slot. */
export function checkRolloutReadable({ capacity }: ObservedMachine): Diagnostic[] {
  try {
    if (capacity?.pool) slotsOf(capacity.pool);
    return [];
  } catch (cause) {
    if (!(cause instanceof DamagedAnnotation)) throw cause;
    return [error(POOL_NAME_PATH, cause.message)];
  }
}

export const observedChecks = [
  checkDecidedMode,
  checkVersionInCatalog,
  checkUserDataParses,
  forecastFreeHost,
  checkPoolStillExists,
  checkReplacementHasHost,
  checkReplacementHasUserData,
  checkClaimWithoutObject,
  checkOperatorsVersion,
  warnOfLostHost,
];
