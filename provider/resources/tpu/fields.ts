// The fields that both kinds have.
import { IPv4 } from "ipaddr.js";
import { z } from "zod";
import { bareProject } from "../../clients/gcp/names";
import type { PrinterColumn } from "../../framework/schema/crd";
import { field } from "../../framework/schema/fields";
import { namespaceName, objectName } from "../../framework/schema/formats";

export const API_VERSION = "tpu.cnrm.cloud.google.com/v1alpha1";

const REGION = /^[a-z]+-[a-z]+\d+$/;
const ZONE = /^[a-z]+-[a-z]+\d+-[a-z][a-z0-9]*$/;
const PROJECT = /^(projects\/)?(([a-z0-9.-]+:)?[a-z]([-a-z0-9]*[a-z0-9])?|\d+)$/;
const MAX_DESCRIPTION = 512;

/** The name of a node, a network or a tag. */
export const CLOUD_NAME = /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/;
export const CLOUD_NAME_RULE =
  'at most 63 lowercase letters, digits and "-", beginning with a letter and not ending with "-"';

export const zone = z.string().refine((name) => ZONE.test(name), {
  error: ({ input }) =>
    REGION.test(String(input))
      ? `which is a region. Name one of its zones, such as "${String(input)}-b".`
      : 'which is not a zone. Name one such as "us-central1-b".',
});

/** A Compute Engine resource's bare name, its path from `projects/` on, or its URL. */
export function computeName(scope: string, collection: string): z.ZodString {
  const path = `projects/[^/\\s]+/${scope.replace("REGION", "[^/\\s]+")}/${collection}/`;
  const pattern = new RegExp(`^(((https:)?//\\S+/)?${path})?${CLOUD_NAME.source.slice(1)}`);
  return z.string().regex(pattern, `but it must be a name, or "projects/PROJECT/${scope}/${collection}/NAME".`);
}

function findCidrProblem(text: string): string | undefined {
  if (!IPv4.isValidCIDRFourPartDecimal(text)) return 'which is not an IPv4 range. Write one such as "10.2.0.0/29".';
  const aligned = `${IPv4.networkAddressFromCIDR(text.replace(/\/.*/, "/29")).toString()}/29`;
  const isWider = IPv4.parseCIDR(text)[1] < 29 && text.startsWith(`${IPv4.networkAddressFromCIDR(text).toString()}/`);
  if (text === aligned || isWider) return undefined;
  const problem = text.endsWith("/29") ? "a /29 begins at a multiple of 8" : "a TPU takes exactly a /29";
  return `but ${problem}. Write "${aligned}", or leave it out.`;
}

export const cidrBlock = field(
  z
    .string()
    .refine((text) => findCidrProblem(text) === undefined, { error: ({ input }) => findCidrProblem(String(input)) })
    .optional(),
  "The /29 that the node takes its address from. Left out, the service chooses, and a node keeps the one it has. A wider range has to be the one that the node shows.",
  { filledIn: true },
);

export const description = z
  .string()
  .refine((text) => [...text].length <= MAX_DESCRIPTION, {
    error: ({ input }) => `which has ${[...String(input)].length} characters. Shorten it to ${MAX_DESCRIPTION}.`,
  })
  .optional();

export const resourceID = field(
  z
    .string()
    .regex(/^[\w.~+%-]+$/, 'which is not a node id. Use letters, digits and any of "-_.~+%".')
    .optional(),
  "The node's id in Google Cloud. Defaults to `metadata.name`.",
  { filledIn: true },
);

/** The half of a reference that names a Config Connector object. */
export const objectReferenceFields = (
  kind: string,
): { name: z.ZodOptional<z.ZodString>; namespace: z.ZodOptional<z.ZodString> } => ({
  name: field(objectName.optional(), `The name of a Config Connector \`${kind}\`, in place of \`external\`.`),
  namespace: field(namespaceName.optional(), "That object's namespace. Defaults to this one's."),
});

export const projectRefFields = {
  external: field(
    z
      .string()
      .regex(PROJECT, 'which is not a project id. Write it as "my-project" or "projects/my-project".')
      .optional(),
    "The project's id or number, with or without `projects/`.",
    { same: (before, after) => bareProject(before) === bareProject(after) },
  ),
  ...objectReferenceFields("Project"),
};
export const PROJECT_REF =
  "The Google Cloud project. Defaults to the `gcp:project` stack config, then to variables such as `GOOGLE_PROJECT`.";

const gcp = field(
  z
    .strictObject({
      credentials: field(z.string().optional(), "A Google key file's content or path.", { secret: true }),
      accessToken: field(z.string().optional(), "An OAuth token or its file's path, in place of a key.", {
        secret: true,
      }),
      impersonateServiceAccount: field(z.string().optional(), "The e-mail address of a service account to act as."),
      impersonateServiceAccountDelegates: field(
        z.array(z.string()).optional(),
        "The service accounts through which that one is reached.",
      ),
      userProjectOverride: field(z.boolean().optional(), "Counts the calls against a quota project."),
      billingProject: field(z.string().optional(), "That quota project. Defaults to the TPU's own."),
    })
    .optional(),
  "How direct mode signs in to Google Cloud. Defaults to the `gcp:` stack config, then to the environment.",
  { onChange: "state", typeName: "Gcp" },
);

/** What both kinds have beside `spec`. */
export const optionFields = {
  gcp,
  allowWipe: field(
    z.boolean().optional(),
    "Lets a change replace or reimage a node that is running or stopped, which ends its work and erases its boot disks.",
    { onChange: "state" },
  ),
  allowUnlisted: field(
    z.boolean().optional(),
    "Lets a replacement go on with an accelerator type or a runtime that Google does not list, such as a private one.",
    { onChange: "state" },
  ),
};

export const text = (meaning: string): z.ZodOptional<z.ZodString> => field(z.string().optional(), meaning);
export const flag = (meaning: string): z.ZodOptional<z.ZodBoolean> => field(z.boolean().optional(), meaning);

const condition = z.strictObject({
  type: field(z.string(), "Always `Ready`."),
  status: field(z.string(), "`True`, `False` or `Unknown`."),
  reason: text(
    "`UpToDate`, `Updating` or `UpdateFailed`, or the state of a node that cannot be used, such as `Stopped`.",
  ),
  message: text("The reason, for people."),
  lastTransitionTime: text("When `status` last changed."),
});

export const statusFields = {
  conditions: field(z.array(condition).optional(), "The `Ready` condition."),
  observedGeneration: field(z.int().optional(), "The generation of the object that this status is about."),
};

export const READY_COLUMNS: PrinterColumn[] = [
  { name: "Ready", type: "string", jsonPath: ".status.conditions[?(@.type=='Ready')].status" },
  { name: "Status", type: "string", jsonPath: ".status.conditions[?(@.type=='Ready')].reason" },
];
