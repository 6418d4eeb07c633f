// The last look at the new half of a replacement, in the deployment, while the old one is still whole.
import { FleetError } from "../../common/errors";
import { quote } from "../../common/text";
import { notYet } from "../../common/wait";
import { NAMESPACE } from "../../clients/kubernetes/objects";
import { namedCluster } from "../stores/clusters";
import { PREREQUISITE_TIMEOUT_MS } from "../stores/cluster";
import { isOurCrd } from "../schema/crd";
import { startingState } from "./deploy";
import { decideMode, ensureCrd, needsCrd } from "../object/operator";
import { missingBorrowed, Operation } from "./operation";
import { checkReplacement } from "./replace";
import { directoryOf, refOf, type Resource, type Saved } from "../resource";
import { review } from "./review";
import { conclude } from "../rules";
import type { Run } from "./run";

/** Throws unless the replacement is allowed and, as far as can be known, its create will work. */
export async function assertReplaceable(run: Run, previous: Saved, successor: Resource): Promise<void> {
  const operation = new Operation(run, startingState(run, successor), "create");
  const { state, log } = operation;
  operation.replaces = previous;
  const inCluster = !directoryOf(state) && !state.ownCluster;
  if (inCluster) await operation.useCluster(await namedCluster(run, state, run.predecessorOf(state.owner)));

  const forced = !run.replaced.has(state.owner);
  const sameCluster = state.ownCluster ? previous.ownCluster === true : state.clusterId === previous.clusterId;
  conclude(checkReplacement(previous, successor, { forced, sameCluster }), log);
  if (inCluster) await checkCluster(run, operation);
  await (await state.definition.hooks()).checkCreate?.(operation);
}

async function checkCluster(run: Run, operation: Operation): Promise<void> {
  const { state, kube, replaces, deadline, log } = operation;
  const { args, definition } = state;
  const earlier = run.predecessorOf(state.owner);
  const install = args.cluster?.installCrds === true;
  const crd = needsCrd(state, earlier) ? await ensureCrd(run, kube, state, install, deadline) : undefined;
  state.mode = decideMode(state, crd !== undefined && isOurCrd(crd), earlier);

  if (definition.borrowsObject?.(args) && !(await kube.get(definition.kind, refOf(state))))
    throw new FleetError(missingBorrowed(state));
  const { namespace } = args.metadata;
  if (namespace) {
    const hint = "Nothing was deleted. Create the namespace first, or set metadata.namespace to one that exists.";
    const probe = async (): Promise<unknown> => {
      const found = await kube.get(NAMESPACE, { name: namespace });
      if (found?.metadata.deletionTimestamp) return notYet("it is being deleted");
      return found ?? notYet("it does not exist");
    };
    await operation.waitFor(`the namespace ${quote(namespace)}`, probe, {
      deadline: deadline.within(PREREQUISITE_TIMEOUT_MS, hint),
    });
  }
  // A forced replacement was checked as a new resource, for which what is missing may be only a warning.
  conclude(await review(run, state, { replaces, deploying: true }), log);
}
