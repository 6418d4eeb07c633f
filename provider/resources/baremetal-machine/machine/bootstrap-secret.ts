// The Secret that `bootstrap.secretName` names.
import { type ObjectRef, SECRET, type Secret, secretText } from "../../../clients/kubernetes/objects";
import { quote } from "../../../common/text";
import { type Deadline, type NotYet, notYet } from "../../../common/wait";
import type { ReadContext } from "../../../framework/hooks";
import { unlessTimedOut } from "../timeout";

const TIMEOUT_MS = 120_000;

export async function readBootstrapSecret(context: ReadContext<unknown>, ref: ObjectRef): Promise<string | undefined> {
  const secret = await context.kube.get<Secret>(SECRET, ref);
  const userData = (secret && secretText(secret, "value")) || undefined;
  if (userData) context.redactor.add(userData);
  return userData;
}

/** A bootstrap provider may still be writing the Secret. Gives `undefined` if it does not appear in time. */
export function awaitBootstrapSecret(
  context: ReadContext<unknown>,
  ref: ObjectRef,
  { deadline, onMissing }: { deadline: Deadline; onMissing?: () => Promise<void> },
): Promise<string | undefined> {
  const probe = async (): Promise<string | NotYet> => {
    const userData = await readBootstrapSecret(context, ref);
    if (userData) return userData;
    await onMissing?.();
    return notYet('there is none with a key "value"');
  };
  return context
    .waitFor(`the Secret ${ref.name}`, probe, { deadline: deadline.within(TIMEOUT_MS) })
    .catch(unlessTimedOut(undefined));
}

export function describeMissingSecret({ name, namespace }: ObjectRef): string {
  return `bootstrap.secretName is ${quote(name)}, but the namespace ${quote(namespace)} has no such Secret with a key "value". Create it, or correct the name.`;
}
