import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import type { LiveObject } from "../../clients/kubernetes/objects";
import type { Context } from "../../framework/definition";
import { addressOf, hostsOf, routeTo } from "./hosts";
import { parseMark } from "./node-marks";
import { nodeOf, type Nodes, runningOn } from "./plan";
import { type Args, type Ledger, MACHINE_POOL, type PoolShape } from "./schema";

const LEDGER_MARK = `${KEY_PREFIX}hosts`;

export function ledgerOn(object: LiveObject | undefined): Ledger | undefined {
  const ledger = parseMark<Ledger>(object?.metadata.annotations?.[LEDGER_MARK]);
  return ledger?.hosts && ledger.claim ? ledger : undefined;
}

/** What a pool writes on its hosts. A URN alone would not tell it from its namesake in another backend. */
function formatClaim(owner: string, stackId: string | undefined): string {
  return stackId ? `${owner} (stack ${stackId})` : owner;
}

/** The URN in a host's claim. */
export function claimantOf(claim: string): string {
  return claim.replace(/ \(stack [\w-]+\)$/, "");
}

/** The CR's copy is written before any host is touched, so it is never behind the state's. */
export function readLedger({ object, memory, owner, stackId, args, previous }: Context<PoolShape>): Ledger {
  const ledger = ledgerOn(object) ?? memory.ledger ?? { claim: formatClaim(owner, stackId), hosts: {} };
  const routes = new Map(hostsOf(args).map((host) => [addressOf(host), routeTo(host)]));
  const hosts = Object.entries(ledger.hosts)
    // What left the spec in an operator's time was the operator's to remove.
    .filter(([address]) => previous?.mode !== "controller" || routes.has(address))
    .map(([address, member]) => [address, { ...member, ...routes.get(address) }] as const);
  return { ...ledger, hosts: Object.fromEntries(hosts) };
}

export async function saveLedger(context: Context<PoolShape>, ledger: Ledger): Promise<void> {
  context.memory.ledger = ledger;
  const { object } = context;
  const text = JSON.stringify(ledger);
  if (!object || object.metadata.annotations?.[LEDGER_MARK] === text) return;
  const metadata = { uid: object.metadata.uid, annotations: { [LEDGER_MARK]: text } };
  await context.kube.patch(MACHINE_POOL, object.metadata, { metadata });
  await context.reload();
}

/** Copies what the Nodes run into the ledger, from where a preview can tell what a change will do. */
export function noteSoftware(args: Args, ledger: Ledger, nodes: Nodes): void {
  for (const member of Object.values(ledger.hosts)) {
    const running = runningOn(nodeOf(args, member, nodes));
    member.software = running && { version: running.version, cri: running.cri, settings: running.settings };
  }
}
