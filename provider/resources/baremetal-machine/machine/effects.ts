// What a machine's plans do to a host.
import type { Effect } from "../../../framework/effects";
import type { RecipeChange } from "./recipe";

export function hostEffect(verb: Effect["verb"], name: string, more: Partial<Effect> = {}): Effect {
  return { verb, target: { kind: "host", name }, ...more };
}

/** Several changes as the one cause of an effect. */
export function causeOf(changes: RecipeChange[]): Effect["cause"] {
  return changes[0] && { path: changes[0].path, message: changes.map(({ message }) => message).join(" and ") };
}

/** For what is announced in case the deployment finds it necessary. The guards judge it then, and not yet. */
export function possibleEffects(effects: Effect[], condition: string): Effect[] {
  return effects.map(({ verb, target }) => ({ verb, target: { ...target, detail: condition }, possible: true }));
}
