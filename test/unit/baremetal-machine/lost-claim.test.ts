import { secretText } from "../../../provider/clients/kubernetes/objects";
import { cleanPlan } from "../../../provider/resources/baremetal-machine/machine/agent-plans";
import { restoreClaim } from "../../../provider/resources/baremetal-machine/machine/lost-claim";
import { sha256 } from "../../../provider/resources/baremetal-machine/machine/recipe";

const INSTALLED = '{"instructions":[]}';
const ref = (name: string) => ({ name, namespace: "default" });
const inventory: any = { metadata: ref("h"), status: { plan: { secretRef: ref("h-plan") } } };

/** Restores a claim in a cluster whose backup has `plan` for the host. */
async function restoreOver(plan: string) {
  const objects: Record<string, any> = {
    MachineInventory: inventory,
    Secret: { metadata: ref("h-plan"), data: { plan: Buffer.from(plan).toString("base64") } },
  };
  const written: string[] = [];
  const kube = {
    get: ({ kind }: any) => Promise.resolve(objects[kind]),
    update: ({ kind }: any, _: unknown, change: any) => {
      const changed = change(objects[kind]);
      if (changed) written.push(kind);
      return Promise.resolve((objects[kind] = changed ?? objects[kind]));
    },
  };
  const context = { object: { write: jest.fn() }, log: { warn: jest.fn() } };
  const operation: any = { kube, context, machine: ref("m"), pool: ref("rack"), reportHost: jest.fn() };
  const claim = { hostname: "h", plan: { type: "reprovision" as const, checksum: sha256(INSTALLED) }, joined: true };
  await restoreClaim(operation, { host: "h", claim }, []);
  return { plan: secretText(objects.Secret, "plan"), written };
}

test("a clean plan that the backup holds is emptied before the claim, so that no boot takes the host out", async () => {
  expect(await restoreOver(cleanPlan("earlier", inventory))).toEqual({
    plan: "{}",
    written: ["Secret", "MachineInventory"],
  });
});

test.each([INSTALLED, "{}"])("the plan %s stays", async (plan) => {
  expect(await restoreOver(plan)).toEqual({ plan, written: ["MachineInventory"] });
});
