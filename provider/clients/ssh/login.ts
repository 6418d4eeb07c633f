import { type AnyAuthMethod, utils } from "ssh2";
import { FleetError } from "../../common/errors";

/** With neither a password nor a key, the SSH agent is asked. */
export interface SshLogin {
  username: string;
  password?: string;
  privateKey?: string;
  passphrase?: string;
  /** Defaults to `password`. */
  sudoPassword?: string;
}

/** A key as editors, Windows and secret stores hand it back: with a byte order mark, CRLF, indentation or no last newline. */
function normalizeKey(text: string): string {
  return `${text
    .trim()
    .split(/\r\n?|\n/)
    .map((line) => line.trim())
    .join("\n")}\n`;
}

function keyMethod({ username, privateKey = "", passphrase }: SshLogin): AnyAuthMethod {
  const key = utils.parseKey(normalizeKey(privateKey), passphrase);
  if (key instanceof Error) {
    if (!/passphrase/i.test(key.message)) {
      throw new FleetError(
        'The private key cannot be read. Give the content of a key in OpenSSH format; "ssh-keygen -p -f KEY" converts one.',
      );
    }
    throw new FleetError(`The private key's passphrase is ${passphrase ? "wrong" : "missing"}. Correct "passphrase".`);
  }
  if (!key.isPrivateKey()) throw new FleetError('"privateKey" holds a public key. Give the private one.');
  return { type: "publickey", username, key };
}

/** The ways to log in, in the order to try them. */
export function authMethods(login: SshLogin, agent: string | undefined): AnyAuthMethod[] {
  const { username, password, privateKey } = login;
  const methods: AnyAuthMethod[] = privateKey ? [keyMethod(login)] : [];
  if (password) methods.push({ type: "password", username, password });
  if (methods.length > 0) return methods;
  if (agent) return [{ type: "agent", username, agent }];
  throw new FleetError('There is no password, no private key and no SSH agent. Give "password" or "privateKey".');
}

/** Many servers take a password only as the answer to a prompt. It is sent one way or the other, never both. */
export function adaptToOffered(method: AnyAuthMethod, offered: readonly string[]): AnyAuthMethod {
  if (method.type !== "password" || offered.includes("password")) return method;
  return {
    type: "keyboard-interactive",
    username: method.username,
    prompt: (_name, _instructions, _language, prompts, finish) => finish(prompts.map(() => method.password)),
  };
}
