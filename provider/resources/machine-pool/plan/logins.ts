import { FleetError } from "../../../common/errors";
import { formatPath } from "../../../common/json";
import { readKeyOf } from "../../../clients/ssh/login";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import { ifKnown } from "../../../framework/unknown";
import type { PoolArgs } from "../schema";
import { loginIn } from "../ssh-connections";

/** Refuses a key of `credentials` that no host could take. One in a Secret is read only in the deployment. */
export function* checkLoginKeys({ credentials }: PoolArgs): Iterable<Diagnostic> {
  for (const name of Object.keys(credentials ?? {})) {
    const login = ifKnown(() => loginIn(credentials, name));
    if (!login) continue;
    try {
      readKeyOf(login);
    } catch (cause) {
      if (!(cause instanceof FleetError)) throw cause;
      const path = ["credentials", name, login.privateKey ? "privateKey" : "publicKey"];
      yield error(path, `${formatPath(path)}: ${cause.message}`);
    }
  }
}
