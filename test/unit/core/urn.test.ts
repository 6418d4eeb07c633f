import { namesOwner } from "../../../provider/framework/urn";

const OWNER = "urn:pulumi:prod::infra::compute-fleet:index:QueueTree$pulumi-nodejs:dynamic/compute-fleet:Queue::org-a";

test.each([
  [OWNER, true],
  ["infra/prod", true],
  ["acme/infra/prod", true],
  ["prod/infra", false],
  ["infra/prod2", false],
  ["other/prod", false],
  [`${OWNER}b`, false],
  [true, false],
  [undefined, false],
])("adopt: %j names the owner: %s", (adopt, expected) => {
  expect(namesOwner(adopt, OWNER)).toBe(expected);
});
