import { spawn } from "node:child_process";
import { connect } from "node:net";
import { Server, utils } from "ssh2";

/** ssh2 now and then writes an Ed25519 key that it cannot read back: one whose first byte is zero. */
export function keyPair(type: any = "ed25519", options: any = {}) {
  for (;;) {
    const pair = utils.generateKeyPairSync(type, options);
    if (!(utils.parseKey(pair.private, options.passphrase) instanceof Error)) return pair;
  }
}

/** An SSH server on loopback that runs commands with the real `sh`, as the user who runs the tests. */
export async function startServer({
  hostKeys = [keyPair()],
  userKey = "",
  methods = ["password"],
  env = {},
  port = 0,
} = {}) {
  const seen = { connections: 0, passwords: [] as string[], commands: [] as string[] };
  const clients = new Set<any>();
  const server = new Server({ hostKeys: hostKeys.map((key) => key.private) }, (client) => {
    seen.connections++;
    clients.add(client.on("error", () => undefined));
    client.on("authentication", (attempt) => {
      const decide = (ok) => (ok ? attempt.accept() : attempt.reject(methods as any));
      const check = (password) => decide(seen.passwords.push(password) && password === "right");
      if (!methods.includes(attempt.method)) decide(false);
      else if (attempt.method === "password") check(attempt.password);
      else if (attempt.method === "keyboard-interactive") attempt.prompt("Password:", ([answer]) => check(answer));
      else decide(userKey.includes((attempt as any).key.data.toString("base64")));
    });
    client.on("tcpip", (accept, reject, { destIP, destPort }) => {
      const socket = connect(destPort, destIP, () => socket.pipe(accept()).pipe(socket)).on("error", () => reject());
    });
    client.on("session", (accept) =>
      accept().on("exec", (accept, _reject, { command }) => {
        seen.commands.push(command);
        const channel = accept();
        const child = spawn("sh", ["-c", `echo Welcome; ${command}`], { env: { ...process.env, ...env } });
        channel.pipe(child.stdin).on("error", () => undefined);
        child.stdout.pipe(channel, { end: false });
        child.stderr.pipe(channel.stderr, { end: false });
        client.on("close", () => child.kill());
        child.on("close", (code) => {
          channel.exit(code ?? 1);
          channel.end();
        });
      }),
    );
  });
  await new Promise<void>((resolve) => server.listen(port, "127.0.0.1", resolve));
  const dropClients = () => clients.forEach((client) => client._sock.destroy());
  const stop = () => new Promise((resolve) => (dropClients(), server.close(resolve)));
  return { host: "127.0.0.1", port: (server.address() as any).port, hostKeys, seen, dropClients, stop };
}
