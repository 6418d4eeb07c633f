import { connect } from "../../../provider/clients/kubernetes/connect";
import { ApiError } from "../../../provider/clients/kubernetes/errors";
import { drainNode } from "../../../provider/clients/kubernetes/nodes/drain";
import { Deadline } from "../../../provider/common/wait";
import { eventually, useSandbox } from "../../support/world";

describe("a drain", () => {
  const world = useSandbox();
  const createNode = (name) => world.apply({ apiVersion: "v1", kind: "Node", metadata: { name } });
  const runPod = async (name, nodeName) => {
    const spec = { nodeName, terminationGracePeriodSeconds: 0, containers: [{ name: "main", image: "none" }] };
    await eventually(() =>
      world.apply({ apiVersion: "v1", kind: "Pod", metadata: { name, labels: { app: name } }, spec }),
    );
    const conditions = [{ type: "Ready", status: "True" }];
    await world.patch("pod", name, { status: { phase: "Running", conditions } }, { subresource: "status" });
  };
  const createBudget = (name, app) =>
    world.kubectl(["create", "pdb", name, `--selector=app=${app}`, "--min-available=1"]);
  /** `intercept` stands between the drain and the server, for evictions only. */
  async function drain(name, seconds, intercept = (send) => send()) {
    const kube: any = Object.create(await connect({}));
    const { request } = Object.getPrototypeOf(kube);
    kube.request = (asked) => {
      const send = () => request.call(kube, asked);
      return asked.path.endsWith("/eviction") ? intercept(send) : send();
    };
    return drainNode(kube, name, { deadline: new Deadline(seconds * 1000), log: { warn: () => undefined } });
  }

  test("does not chase a pod that comes back to the cordoned Node", async () => {
    await createNode("chased");
    await runPod("returning", "chased");
    const { uid } = (await world.get("pod", "returning")).metadata;
    let evictions = 0;
    await drain("chased", 60, async (send) => (evictions++, await send(), runPod("returning", "chased")));
    expect(evictions).toBe(1);
    expect((await world.get("pod", "returning")).metadata.uid).not.toBe(uid);
  });

  test("fails at once for a pod under two budgets, and puts the Node back", async () => {
    await createNode("doubled");
    await runPod("twice", "doubled");
    await Promise.all([createBudget("first", "twice"), createBudget("second", "twice")]);
    await expect(drain("doubled", 500)).rejects.toThrow('more than one PodDisruptionBudget ("first" and "second")');
    expect((await world.get("node", "doubled")).spec.unschedulable).toBeUndefined();
  });

  test("waits as long as the server asks, and blames no budget for its overload", async () => {
    await createNode("busy");
    await runPod("patient", "busy");
    await createBudget("innocent", "patient");
    let evictions = 0;
    const overloaded = () => (
      evictions++,
      Promise.reject(new ApiError("Too many requests.", 429, undefined, false, [], 60_000))
    );
    await expect(drain("busy", 2, overloaded)).rejects.toThrow("cannot be evicted (Too many requests.)");
    expect(evictions).toBe(1);
    await expect(drain("busy", 1)).rejects.toThrow('held by the PodDisruptionBudget "innocent"');
  });
});
