import type { ApplyContext, DeployRequest } from "../../framework/hooks";
import type { DeployStep } from "./plan";
import type { QueueTypes } from "./schema";
import { removeConditions, statusWriterOf } from "./status-writer";

type Context = ApplyContext<QueueTypes, DeployRequest<QueueTypes>>;

export async function applyDeploy(steps: DeployStep[], context: Context): Promise<void> {
  const { object, privateState } = context;
  for (const step of steps) {
    switch (step.action) {
      case "recordFormerParent":
        privateState.formerParent = step.parent;
        break;
      case "writeObject":
        await object.write();
        break;
      case "updateStatus":
        if (object.current) context.status = await (await statusWriterOf(context)).updateAfterWrite(object.current);
        break;
      case "removeConditions":
        if (object.current) context.status = (await removeConditions(context.kube, object.current))?.status;
        break;
      case "updateFormerParents":
        for (const parent of step.parents) await (await statusWriterOf(context)).updateUpFrom(parent);
        delete privateState.formerParent;
        break;
    }
  }
}
