import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";

const workflow = parse(readFileSync(join(__dirname, "../../../examples/ci/.github/workflows/fleet.yml"), "utf8"));
const secretsIn = (part: unknown) => JSON.stringify(part).match(/(?<=secrets\.)\w+/g) ?? [];

test("in examples/ci, a pull request gets only the previewer's secrets, and only in its environment", () => {
  const { jobs, ...shared } = workflow;
  const ofPullRequests = Object.values<any>(jobs).filter((job) => !/== '(push|schedule)'$/.test(job.if));
  expect(secretsIn(shared)).toEqual([]);
  expect(ofPullRequests.map((job) => [job.environment, secretsIn(job)])).toEqual([
    [undefined, []],
    ["preview", ["PREVIEWER_KUBECONFIG", "PREVIEWER_PULUMI_TOKEN"]],
  ]);
});

test("in examples/ci, a Pulumi token reaches only the steps that run pulumi", () => {
  const holders = Object.values<any>(workflow.jobs)
    .flatMap(({ steps, ...job }) => [job, ...steps])
    .filter((part) => secretsIn(part).some((name) => name.endsWith("PULUMI_TOKEN")));
  expect(holders.map(({ run }) => run)).toEqual(Array(4).fill(expect.stringMatching(/^pulumi /)));
});

test("in examples/ci, only jobs in an environment can sign in to Google, and none has a key", () => {
  const signIns = Object.values<any>(workflow.jobs).map(({ environment, permissions, steps }) => [
    environment,
    permissions?.["id-token"],
    Object.keys(steps.find(({ uses }: any) => uses?.startsWith("google-github-actions/auth"))?.with ?? {}),
  ]);
  const keyless = ["write", ["workload_identity_provider", "service_account"]];
  expect(signIns).toEqual([
    [undefined, undefined, []],
    ...["preview", "production", "production"].map((name) => [name, ...keyless]),
  ]);
});
