import { ApiError } from "../../../provider/clients/kubernetes/errors";
import {
  claimantOf,
  membershipOn,
  readMembership,
  saveMembership,
} from "../../../provider/resources/machine-pool/membership";
import { argsOf, membershipOf } from "./support";

test("a host's claim tells stacks of one name apart, and one that was written stays", () => {
  const claimOf = (stackId, privateState = {}) =>
    readMembership({ urn: "urn:a", stackId, privateState, args: argsOf([]) } as any).claim;
  expect(claimOf("1")).not.toBe(claimOf("2"));
  expect([claimantOf(claimOf("1")), claimOf("1", { ledger: { claim: "urn:a", hosts: {} } })]).toEqual([
    "urn:a",
    "urn:a",
  ]);
});

test("a damaged record of the hosts is not taken for none", () => {
  const object: any = { metadata: { name: "gpu", annotations: { "compute-fleet/hosts": '{"claim":"a"}' } } };
  expect(() => membershipOn(object)).toThrow('compute-fleet/hosts of "gpu" cannot be read');
});

describe("saving the membership", () => {
  /** One object, with the API server's precondition on a merge patch. */
  function server() {
    const sent: any[] = [];
    let stored: any = { metadata: { name: "gpu", uid: "1", resourceVersion: "1" } };
    const patch = async (_kind, _ref, body) => {
      sent.push(body);
      const { resourceVersion } = stored.metadata;
      if ((body.metadata.resourceVersion ?? resourceVersion) !== resourceVersion) throw new ApiError("conflict", 409);
      stored = { metadata: { ...stored.metadata, ...body.metadata, resourceVersion: String(+resourceVersion + 1) } };
    };
    const object = { current: stored, read: async () => (object.current = stored) };
    const context: any = { kube: { patch }, object, privateState: {} };
    return { context, sent, send: (body) => patch("", "", body), saved: () => membershipOn(stored) };
  }
  const [one, two] = [[1], [1, 2]].map((hosts) => membershipOf(argsOf(hosts)));

  test("is not undone by a late copy of an earlier write", async () => {
    const { context, sent, send, saved } = server();
    await saveMembership(context, one);
    await saveMembership(context, two);
    await expect(send(sent[0])).rejects.toThrow("conflict");
    expect(saved()).toEqual(two);
  });

  test("goes on after someone else's write", async () => {
    const { context, send, saved } = server();
    await send({ metadata: { labels: { a: "b" } } });
    await saveMembership(context, one);
    expect(saved()).toEqual(one);
  });
});
