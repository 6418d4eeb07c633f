import { Kube } from "../../../provider/clients/kubernetes/client";
import { ApiError } from "../../../provider/clients/kubernetes/errors";
import { NAMESPACE } from "../../../provider/clients/kubernetes/objects";

const version = (resourceVersion: string, uid = "u"): any => ({ metadata: { name: "n", uid, resourceVersion } });

/** Patches version 1 of an object, which has become `live` on the server. */
async function patchLatest(live: any) {
  const kube = new Kube({} as any);
  const sent: object[] = [];
  kube.request = async ({ method, body }: any) => {
    if (!live) throw new ApiError("Not found.", 404, "namespaces");
    if (method === "GET") return live;
    sent.push(body.metadata);
    if (body.metadata.resourceVersion !== live.metadata.resourceVersion) throw new ApiError("Conflict.", 409);
    return live;
  };
  const result = await kube.patchLatest(NAMESPACE, version("1"), () => ({ metadata: { labels: {} } }));
  return { result, sent };
}

test.each([
  ["1", ["1"]],
  ["2", ["1", "2"]],
])("a patch of an object at version %s carries the versions %j", async (live, versions) => {
  const { sent } = await patchLatest(version(live));
  expect(sent).toEqual(versions.map((resourceVersion) => ({ labels: {}, uid: "u", resourceVersion })));
});

test("a patch passes over an object that is gone, and refuses its namesake", async () => {
  expect((await patchLatest(undefined)).result).toBeUndefined();
  await expect(patchLatest(version("2", "other"))).rejects.toThrow("deleted and made again");
});
