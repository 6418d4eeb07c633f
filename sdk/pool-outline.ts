// Collects what each pool is told of the program's other pools.
import * as pulumi from "@pulumi/pulumi";
import { setImmediate } from "node:timers/promises";
import { isPlainObject, type JsonObject, type Path } from "../provider/common/json";
import { addressOf, canonicalAddress, type DeclaredPool, type Outline } from "../provider/resources/machine-pool/sdk";
import { clusterKeyOf } from "./cluster";
import { type Declaration, declarationOf } from "./declarations";
import { isPending, resourcesIn } from "./inputs";
import { perProgram } from "./program";

/**
 * How long a pool waits for the addresses of others. They may wait for this very pool, by way of a resource whose
 * dependencies cannot be seen. A pool that drops a host waits longer, in the provider.
 */
const OTHER_POOLS_MS = 10_000;
const IGNORES_HOSTS = /^(\*|spec(\.\*)?|spec\.pool(\[(\*|\d+)\](\.(ip|ipv6|\*))?|\.\*)?)$/;

interface Awaited {
  settled: Promise<void>;
  sources: pulumi.Resource[];
  /** It may hold an address. */
  isAddress: boolean;
}

const poolsOfProgram = perProgram((): WatchedPool[] => []);

/** One pool's arguments, noted as they settle. */
class WatchedPool {
  readonly awaited = new Set<Awaited>();
  /** How many pools the program had when this one's outline was made. */
  knownPools = Infinity;
  private readonly found: DeclaredPool;
  private readonly hosts: { ip?: string; ipv6?: string }[] = [];
  private readonly cluster: JsonObject = {};
  private unsettledClusterFields = 0;

  constructor(
    name: string,
    args: JsonObject,
    { ignoreChanges = [] }: pulumi.CustomResourceOptions,
    readonly declaration: Declaration,
  ) {
    const ignoresHosts = ignoreChanges.some((path) => IGNORES_HOSTS.test(path));
    const found: DeclaredPool = { name, addresses: [], forgetHosts: [], clusterKeys: [], ignoresHosts };
    this.found = found;
    const watchText = (from: unknown, path: Path, use: (text: string) => unknown, isAddress = false): void =>
      this.watch(from, path, isAddress, (value) => typeof value === "string" && value && use(value));

    this.watch(args, ["spec", "pool", "*"], true, (host) => {
      const addresses = {};
      this.hosts.push(addresses);
      for (const key of ["ip", "ipv6"]) watchText(host, [key], (ip) => Object.assign(addresses, { [key]: ip }), true);
      found.isRouted ||= isPlainObject(host) && host.publicIp !== undefined;
    });
    this.watch(args, ["ssh"], false, (ssh) => (found.isRouted ||= isPlainObject(ssh) && ssh.bastion !== undefined));
    watchText(args, ["forgetHosts", "*"], (address) => found.forgetHosts.push(canonicalAddress(address)));
    watchText(args, ["spec", "role"], (role) => (found.isMaster = role === "master" || role === "control-plane"));
    watchText(args, ["spec", "clusterName"], (clusterName) => (found.clusterName = clusterName));
    watchText(args, ["mode"], (mode) => (found.isForOperator ||= mode === "controller"));
    watchText(args, ["cluster", "renderYamlToDirectory"], () => (found.isForOperator = true));
    for (const key of ["kubeconfig", "context", "renderYamlToDirectory"]) {
      this.unsettledClusterFields++;
      this.watch(args, ["cluster", key], false, (value) => {
        this.cluster[key] = value;
        this.unsettledClusterFields--;
      });
    }
  }

  /** What has settled so far. Two Outputs with one value name one cluster. */
  describe(): DeclaredPool {
    const { found, declaration, cluster } = this;
    return {
      ...found,
      addresses: this.hosts.map(addressOf).filter(Boolean),
      missing: [...this.awaited].some(({ isAddress }) => isAddress) ? "pending" : found.missing,
      clusterKeys: [declaration.clusterKey, ...(this.unsettledClusterFields === 0 ? [clusterKeyOf(cluster)] : [])],
    };
  }

  /** Calls `use` with each value at `path` as it settles, where `*` is any element. One that is unknown is left out. */
  private watch(value: unknown, path: Path, isAddress: boolean, use: (value: unknown) => unknown): void {
    const [key, ...rest] = path;
    if (isPending(value)) {
      let isKnown = false;
      const note = (settled: unknown): void => {
        isKnown = true;
        this.watch(settled, path, isAddress, use);
      };
      const finish = (): void => {
        this.awaited.delete(awaited);
        if (!isKnown && isAddress) this.found.missing = "unknown";
      };
      // `pulumi.output` would wait for every Output inside. A failure is the pool's own to report.
      const noted = pulumi.Output.isInstance(value) ? pulumi.isSecret(value.apply(note)) : value.then(note);
      const awaited: Awaited = { settled: noted.then(finish, finish), sources: resourcesIn(value), isAddress };
      this.awaited.add(awaited);
    } else if (key === undefined) {
      use(value);
    } else if (key === "*") {
      for (const element of Array.isArray(value) ? value : []) this.watch(element, rest, isAddress, use);
    } else {
      this.watch(isPlainObject(value) ? value[key] : undefined, rest, isAddress, use);
    }
  }
}

/** Waits until `list` is empty, which a value that settles may fill again, or until `limitMs` have passed. */
async function awaitAll(list: () => Awaited[], limitMs?: number): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const limit = new Promise<"passed">(
    (resolve) => (timer = limitMs ? setTimeout(resolve, limitMs, "passed") : undefined),
  );
  for (let awaited = list(); awaited.length > 0; awaited = list()) {
    if ((await Promise.race([Promise.all(awaited.map(({ settled }) => settled)), limit])) === "passed") break;
  }
  clearTimeout(timer);
}

async function makeOutline(own: WatchedPool, pools: WatchedPool[]): Promise<string> {
  await awaitAll(() => [...own.awaited]);
  // The rest of the program runs first, so the order of declarations does not matter.
  await setImmediate();
  const comesLater = ({ sources }: Awaited): boolean =>
    sources.some((source) => declarationOf.get(source)?.waitsFor(own.declaration));
  const listAwaited = (): Awaited[] => pools.flatMap(({ awaited }) => [...awaited]).filter((one) => !comesLater(one));
  // Workers' machines often wait for the masters, and no master moves in place.
  if (!own.describe().isMaster) await awaitAll(listAwaited, OTHER_POOLS_MS);

  own.knownPools = pools.length;
  const self = pools.indexOf(own);
  const orderOf = ({ declaration }: WatchedPool): DeclaredPool["order"] => {
    if (own.declaration.waitsFor(declaration)) return "before";
    return declaration.waitsFor(own.declaration) ? "after" : undefined;
  };
  const described = pools.map((pool) =>
    pool === own ? own.describe() : { ...pool.describe(), order: orderOf(pool), isUnaware: pool.knownPools <= self },
  );
  return JSON.stringify({ pools: described, self } satisfies Outline);
}

/** Notes a pool for the others. The function that it returns makes the pool's own outline. */
export function watchPool(
  name: string,
  args: JsonObject,
  options: pulumi.CustomResourceOptions,
  declaration: Declaration,
): () => Promise<string> {
  const [pool, pools] = [new WatchedPool(name, args, options, declaration), poolsOfProgram()];
  pools.push(pool);
  return () => makeOutline(pool, pools);
}
