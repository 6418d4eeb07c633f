import { Cache } from "../../../provider/framework/cache";
import { findRemainingPods, groupPodsByQueue, observePods } from "../../../provider/resources/queue/pods";

const object = (name: string, metadata: object = {}): any => ({
  metadata: { name, namespace: "team", uid: name, ...metadata },
});
const labelled = { labels: { "kai.scheduler/queue": "q" } };
const inGroup = { annotations: { "pod-group-name": "group" } };
const ownedBy = (...uids: string[]) => ({ ownerReferences: uids.map((uid) => ({ uid })) });
const deleting = { deletionTimestamp: "2026-01-01T00:00:00Z" };
const group = (queue: string, resourcesStatus: object = { requested: { cpu: "1" } }, metadata: object = {}) => ({
  ...object("group", metadata),
  spec: { queue },
  status: { resourcesStatus },
});

const POD = [{ kind: "Pod", name: "team/pod" }];

test.each<[string, object | undefined, any[], Record<string, any>, object[]]>([
  ["a pod with its label", labelled, [], {}, POD],
  ["a pod of its PodGroup", inGroup, [group("q")], {}, POD],
  ["a pod whose PodGroup is another queue's", { ...labelled, ...inGroup }, [group("other")], {}, []],
  ["a pod that is being deleted", { ...inGroup, ...deleting }, [group("q")], {}, []],
  ["a PodGroup that reports pods", undefined, [group("q")], {}, [{ kind: "PodGroup", name: "team/group" }]],
  ["a PodGroup whose pods have ended", undefined, [group("q", { requested: {} })], {}, []],
  ["a PodGroup whose owner is gone", undefined, [group("q", undefined, ownedBy("job"))], { job: undefined }, []],
  ["a pod whose owner stays", { ...labelled, ...ownedBy("job") }, [], { job: object("job") }, POD],
  ["a pod whose owner cannot be seen", { ...labelled, ...ownedBy("job") }, [], {}, POD],
  ["a pod with one owner left", { ...labelled, ...ownedBy("a", "b") }, [], { a: undefined, b: object("b") }, POD],
  ["a pod whose owners own each other", { ...labelled, ...ownedBy("a") }, [], { a: object("a", ownedBy("a")) }, POD],
  [
    "a pod whose owner's owner is being deleted",
    { ...labelled, ...ownedBy("set") },
    [],
    { set: object("set", ownedBy("deployment")), deployment: object("deployment", deleting) },
    [],
  ],
])("what %s makes of a queue's use", (_, pod, podGroups, owners, expected) => {
  const pods = groupPodsByQueue(pod ? [object("pod", pod)] : [], podGroups).get("q") ?? [];
  expect(findRemainingPods(pods, new Map(Object.entries(owners)))).toEqual(expected);
});

test("a list of pods that has failed is not shared with the next queue", async () => {
  const list = jest.fn().mockRejectedValueOnce(new Error("No.")).mockResolvedValue([]);
  const context: any = { kube: { list }, cache: new Cache() };
  await expect(observePods(context, ["q"])).rejects.toThrow("No.");
  await expect(observePods(context, ["q"])).resolves.toEqual([]);
});
