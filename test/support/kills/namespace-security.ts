import { block, MCS, UIDS, witness } from "../../lifecycle/namespace-security/tenants";
import type { Scenario } from "./trial";

const [everHeld, trials] = [new Set<string>(), new Set<string>()];

export const namespaceSecurity: Scenario = {
  name: "NamespaceSecurity",
  program: (id, version) => `new fleet.NamespaceSecurity("${id}", {
    cluster: { installCrds: true },
    spec: { enforce: "${version === 1 ? "deny" : "warn"}" },
  });`,

  async audit(world, id, version) {
    const see = witness(world);
    const all = (await world.list("namespaces")).map(({ metadata }) => metadata);
    const holders = all.filter(({ annotations }) => annotations?.[UIDS]);
    const own = holders.filter(({ name }) => name === id).map(({ labels }) => labels["compute-fleet/enforce"]);

    expect(own).toEqual(version ? [version === 1 ? "deny" : "warn"] : []);
    for (const { annotations } of holders) everHeld.add(annotations[UIDS]);
    const taken = (await see.taken()).map(block);
    expect(taken).toEqual(expect.arrayContaining([...everHeld]));
    // A trial uses up one block, however often it is killed.
    expect(taken).toHaveLength(trials.add(id).size);
    expect(new Set(holders.map(({ annotations }) => annotations[MCS])).size).toBe(holders.length);
    expect(await see.claims()).toEqual({});
    expect(await world.list("validatingadmissionpolicies,validatingadmissionpolicybindings")).toHaveLength(6);
  },
};
