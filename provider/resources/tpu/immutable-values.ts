// What cannot change in a node, written so that two spellings of one value are equal.
import { quote } from "../../common/text";
import { withoutHost } from "../../clients/gcp/names";
import type { TpuApiVersion, NetworkSettings, NodeSettings } from "../../clients/gcp/nodes";
import { defaultTopology, acceleratorTypeOf } from "./accelerators";

/** By the name that messages use. A value that is absent is left to the service. */
export type ImmutableValues = Record<string, string | undefined>;

const CIDR = "CIDR block";
const SCOPE_PREFIX = "https://www.googleapis.com/auth/";
/** The service adds this scope to any that are asked for. */
const ADDED_SCOPE = "pubsub";
const DEFAULT_SCOPES = "cloud-platform devstorage.read_write logging.write service.management servicecontrol";
const DEFAULT_ACCOUNT = /^\d+-compute@developer\.gserviceaccount\.com$/;

const onOff = (flag: boolean | undefined): string => (flag ? "on" : "off");
const ifNotDefault = (value: string | undefined, usual: string | undefined): string | undefined =>
  value && value !== usual ? value : undefined;

/** The bare name of a resource in the node's own project, and the path of any other. */
function shortName(name: string | undefined, project: string): string {
  const path = withoutHost(name || "default");
  return path.startsWith(`projects/${project}/`) ? path.slice(path.lastIndexOf("/") + 1) : path;
}

function networkValues(settings: NodeSettings, project: string): ImmutableValues {
  const several = settings.networkConfigs ?? [];
  const interfaces: NetworkSettings[] = several.length > 0 ? several : [settings.networkConfig ?? {}];
  const values: ImmutableValues = { "number of networks": String(interfaces.length) };
  interfaces.forEach((config, index) => {
    const suffix = index === 0 ? "" : ` ${index + 1}`;
    const subnetwork = ifNotDefault(shortName(config.subnetwork, project), "default");
    // A subnetwork is in one network, and so names it.
    values[`network${suffix}`] = subnetwork && !config.network ? undefined : shortName(config.network, project);
    values[`subnetwork${suffix}`] = subnetwork;
    values[`IP forwarding${suffix}`] = onOff(config.canIpForward);
    values[`queue count${suffix}`] = ifNotDefault(String(config.queueCount ?? 0), "0");
    // The API can change this only in the single `networkConfig`.
    if (several.length > 0) values[`external IP${suffix}`] = onOff(config.enableExternalIps);
  });
  return values;
}

function vmValues(settings: NodeSettings): ImmutableValues {
  const { email = "", scope = [] } = settings.serviceAccount ?? {};
  const scopes = [...new Set(scope.map((url) => url.replace(SCOPE_PREFIX, "")))].sort();
  return {
    topology: ifNotDefault(settings.acceleratorConfig?.topology, defaultTopology(acceleratorTypeOf(settings))),
    "runtime version": settings.runtimeVersion,
    "service account": DEFAULT_ACCOUNT.test(email) ? undefined : email || undefined,
    scopes: ifNotDefault(scopes.filter((name) => name !== ADDED_SCOPE).join(" ") || scopes[0], DEFAULT_SCOPES),
    "secure boot": onOff(settings.shieldedInstanceConfig?.enableSecureBoot),
  };
}

export function immutableValuesOf(settings: NodeSettings, api: TpuApiVersion, project: string): ImmutableValues {
  const tiers = (["preemptible", "spot", "reserved"] as const).filter((tier) => settings.schedulingConfig?.[tier]);
  return {
    API: api,
    "accelerator type": acceleratorTypeOf(settings),
    [CIDR]: settings.cidrBlock || undefined,
    scheduling: tiers.join(" and ") || "on demand",
    ...networkValues(settings, project),
    ...(api === "v2"
      ? vmValues(settings)
      : { description: settings.description ?? "", "service networking": onOff(settings.useServiceNetworking) }),
  };
}

/** The values that the service may choose or spell its own way. The others are known from the arguments. */
export function pickServiceDefaults(values: ImmutableValues): ImmutableValues {
  const names = /^(CIDR block|(sub)?network( \d+)?|topology|service account|scopes)$/;
  return Object.fromEntries(Object.entries(values).filter(([name]) => names.test(name)));
}

/** The service may name a network's project by number, which cannot be compared with an id. The names still are. */
function isSpelledByNumber(wanted: string, actual: string | undefined): boolean {
  const [, number, name] = /^projects\/(\d+)\/.*\/([^/]+)$/.exec(actual ?? "") ?? [];
  return number !== undefined && !/^projects\/\d+\//.test(wanted) && wanted.split("/").at(-1) === name;
}

/** How an existing node is not the one that is wanted, as clauses. */
export function describeMismatches(wanted: ImmutableValues, actual: ImmutableValues): string[] {
  const differing = Object.entries(wanted).filter(
    ([name, value]) => value !== undefined && value !== actual[name] && !isSpelledByNumber(value, actual[name]),
  );
  const reported = differing.some(([name]) => name === "API") ? differing.slice(0, 1) : differing;
  return reported.map(([name, value]) => {
    const found = actual[name] === undefined ? "the default" : quote(actual[name]);
    return `its ${name} is ${found} and not ${quote(value)}`;
  });
}

/** Whether a change of arguments asks for something that the node is not. `actual` is the node as last seen. */
export function needsNewNode(before: ImmutableValues, after: ImmutableValues, actual: ImmutableValues = {}): boolean {
  return Object.keys({ ...before, ...after }).some((name) => {
    if (after[name] === before[name]) return false;
    return after[name] === undefined ? name !== CIDR && !name.startsWith("network") : after[name] !== actual[name];
  });
}
