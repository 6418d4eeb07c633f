// Connecting to Google for one resource, and reading its node.
import { chooseSignIn } from "../../clients/gcp/access";
import { connectTpuApi, isEmulated, type TpuApi } from "../../clients/gcp/connect";
import { TpuError } from "../../clients/gcp/errors";
import { bareProject, parseResourceName, queuedResourceName } from "../../clients/gcp/names";
import { FleetError } from "../../common/errors";
import { sameJson } from "../../common/json";
import type { ReadContext, ResourceRequest } from "../../framework/hooks";
import { filterByIdentity, findCreationLabel, type ObservedNode } from "./observed-node";
import { findSecretParts } from "./secrets";
import { sliceNamesOf } from "./slices";
import type { TpuArgs, TpuKind, TpuPrivateState, TpuTypes } from "./types";

const PREVIEW_TIMEOUT_MS = 10_000;

export async function connectToGoogle(
  kind: TpuKind,
  { request, stage, deadline, redactor }: ReadContext<ResourceRequest<TpuTypes> & { successor?: TpuArgs }>,
): Promise<TpuApi> {
  const { args, successor = args, secretPaths } = request;
  const { node, emulated } = request.privateState;
  // To the wrong one of the two, a node that is running looks deleted.
  if (emulated !== undefined && emulated !== isEmulated()) {
    throw new FleetError(
      emulated
        ? `TPU_EMULATOR_HOST is not set, but ${node} was made in an emulator. Set it.`
        : `TPU_EMULATOR_HOST is set, but ${node} was made in Google Cloud. Unset it.`,
    );
  }
  // Messages name the project without the "projects/" that the secret may begin with.
  if (findSecretParts(secretPaths)?.includes("project")) {
    redactor.add(node ? parseResourceName(node).project : bareProject(args.spec.projectRef?.external ?? ""));
  }
  // A key that is changed together with a replacement may be the only one that still works.
  const source = sameJson(successor.spec.projectRef, args.spec.projectRef) ? successor : args;
  // Only a deployment, and the successor in a replacement, have their arguments from a running program.
  const isSaved = !("given" in request) && source !== request.successor;
  const project = bareProject(args.spec.projectRef?.external ?? parseResourceName(node ?? "").project);
  const signIn = chooseSignIn(source.gcp ?? {}, { project, isSaved }, process.env);
  return connectTpuApi(kind.apiOf(args), signIn, stage === "preview" ? deadline.within(PREVIEW_TIMEOUT_MS) : deadline);
}

/** What is under a node's full name, whoever it belongs to. A recorded group or request comes before a node that has its id. */
export async function readNode(
  api: TpuApi,
  name: string,
  recorded: Pick<TpuPrivateState, "request" | "slices" | "creationId"> = {},
): Promise<ObservedNode> {
  const node = await api.getNode(name);
  if (api.version === "v1") return { node };
  const single = recorded.slices ? undefined : node;
  const ownRequest = recorded.request || queuedResourceName(parseResourceName(name));
  if (recorded.creationId && single?.queuedResource && findCreationLabel({ node }) !== recorded.creationId) {
    const own = { queued: await api.getQueuedResource(ownRequest) };
    if (own.queued?.name !== single.queuedResource && findCreationLabel(own) === recorded.creationId) return own;
  }
  const queued = await api.getQueuedResource(single?.queuedResource || ownRequest);
  if (single || !queued?.slices) return { node, queued };
  const named = await Promise.all(sliceNamesOf(name, queued.slices).map((slice) => api.getNode(slice)));
  const slices = named.map((slice) => (slice?.multisliceNode ? slice : undefined));
  return { node: slices.find(Boolean), queued, slices };
}

/** What is under the recorded name and has the recorded identity. */
export async function readOwnNode(api: TpuApi, recorded: TpuPrivateState): Promise<ObservedNode> {
  return recorded.node ? filterByIdentity(await readNode(api, recorded.node, recorded), recorded) : {};
}

/** What a create that was not waited for has failed with, for as long as Google remembers. */
export async function readCreateFailure(
  api: TpuApi,
  { operation, node = "" }: TpuPrivateState,
): Promise<string | undefined> {
  try {
    if (operation) await api.isOperationDone(operation, node);
    return undefined;
  } catch (cause) {
    if (!(cause instanceof TpuError)) throw cause;
    return cause.answer?.source === "operation" ? `Its last create failed. ${cause.message}` : undefined;
  }
}
