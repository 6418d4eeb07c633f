import * as pulumi from "@pulumi/pulumi";
import { qualifiedName } from "../provider/clients/kubernetes/objects";
import { FleetError } from "../provider/common/errors";
import { isPlainObject, type JsonObject, toJson, valueAt, withValueAt } from "../provider/common/json";
import { encodeOutputs, findType } from "../provider/dynamic/state";
import { type Diagnostic, error, isError } from "../provider/framework/diagnostics";
import type { Mock, MockedState } from "../provider/framework/mock";
import { previewOffline } from "../provider/framework/operations/preview-offline";
import { type Hints, Registrations } from "../provider/framework/operations/program";
import { Call, Session } from "../provider/framework/operations/session";
import { type Args, type Desired, directoryOf, refOf } from "../provider/framework/resource";
import type { AnyResourceType } from "../provider/framework/resource-type";
import type { AnyTypes } from "../provider/framework/types";
import { titleOf } from "../provider/framework/urn";
import { resourceTypes } from "../provider/resources";
import { mockBaremetalMachine, mockInventoryPool } from "../provider/resources/baremetal-machine/mock";
import { mockMachinePool } from "../provider/resources/machine-pool/mock";
import { mockNamespaceSecurity } from "../provider/resources/namespace-security/mock";
import { mockQueue } from "../provider/resources/queue/mock";
import { mockTpuNode, mockTpuVirtualMachine } from "../provider/resources/tpu/mock";

const MOCKS = {
  BaremetalMachine: mockBaremetalMachine,
  MachineInventoryPool: mockInventoryPool,
  MachinePool: mockMachinePool,
  NamespaceSecurity: mockNamespaceSecurity,
  Queue: mockQueue,
  TPUNode: mockTpuNode,
  TPUVirtualMachine: mockTpuVirtualMachine,
} as unknown as Record<string, Mock<AnyTypes>>;

interface Outcome {
  errors: string[];
  warnings: string[];
  /** Absent if it is refused. */
  created?: pulumi.runtime.MockResourceResult;
}

/** The resources of one program, each checked against those before it. */
export class MockedProgram {
  private readonly registrations = new Registrations();
  private readonly mocks = new Map<string, ReturnType<Mock<AnyTypes>>>();

  /** `inputs` are a constructor's. Pulumi wraps each that holds a secret as a whole. */
  async create(inputs: JsonObject): Promise<Outcome> {
    const plain = Object.entries(inputs).map(([key, value]) => [key, pulumi.runtime.unwrapRpcSecret(value) as unknown]);
    const { __provider, hints, ...input } = Object.fromEntries(plain) as JsonObject & {
      hints: Hints & { urn: string };
    };
    const { urn, secretPaths } = hints;
    const type = findType(urn, resourceTypes);
    const given = withNamespace(type, input);
    const { args, diagnostics } = await previewOffline({ type, urn, given, hints }, this.registrations);

    let created: Outcome["created"];
    try {
      if (!diagnostics.some(isError))
        created = this.deploy({ type, urn, args: toJson(args), secretPaths }, hints, inputs);
    } catch (cause) {
      if (!(cause instanceof FleetError)) throw cause;
      diagnostics.push(error([], cause.message));
    }

    const call = new Call(new Session(resourceTypes, () => undefined), urn);
    call.hideSecretsOf({ type, urn, args: given as Args, secretPaths });
    const describe = (wanted: Diagnostic["severity"]): string[] =>
      diagnostics
        .filter(({ severity }) => severity === wanted)
        .map((diagnostic) => `${titleOf(urn)}: ${call.describe(diagnostic)}`);
    return { errors: describe("error"), warnings: describe("warning"), created };
  }

  private deploy(desired: Desired, hints: Hints, inputs: JsonObject): pulumi.runtime.MockResourceResult {
    const isRendered = directoryOf(desired) !== undefined;
    const mode = desired.args.mode ?? (isRendered ? "controller" : "direct");
    const { status, privateState = {}, secrets = {} } = isRendered ? {} : this.mockState(desired, hints);
    const outputs = encodeOutputs({ ...desired, mode, status, privateState, secrets, unfinished: false });
    // As the engine does: an output is secret if the input of its name is.
    const state = Object.entries(outputs).map(([key, value]) => {
      const isSecret = key === "secrets" || pulumi.runtime.isRpcSecret(inputs[key]);
      return [key, isSecret ? pulumi.secret(value) : value] as const;
    });
    return { id: qualifiedName(refOf(desired)), state: Object.fromEntries(state) };
  }

  private mockState(desired: Desired, hints: Hints): MockedState<AnyTypes> {
    const { type, args } = desired;
    const key = JSON.stringify([type.className, args.cluster?.kubeconfig, args.cluster?.context]);
    const mock = this.mocks.get(key) ?? MOCKS[type.className]?.();
    if (!mock) return {};
    this.mocks.set(key, mock);
    return mock(args, this.registrations.programOf({ desired, hints }));
  }
}

/** No kubeconfig is read, so its context's namespace is taken to be `default`. */
function withNamespace({ kind }: AnyResourceType, input: JsonObject): JsonObject {
  if (!kind.namespaced || !isPlainObject(input.metadata) || input.metadata.namespace) return input;
  return withValueAt(input, ["metadata", "namespace"], valueAt(input, ["cluster", "namespace"]) ?? "default");
}
