import { resolve } from "node:path";
import { Sandbox, startSandbox } from "pulumi-compute-fleet/sandbox";
import { output } from "../../lifecycle/sandbox/support";
import { describeWithHosts } from "../../support/world";

describeWithHosts("logins to a real sshd", () => {
  let sandbox: Sandbox;
  beforeAll(async () => {
    sandbox = await startSandbox({ hosts: [{ software: "none" }] });
    await sh("mkdir /keys");
  });
  afterAll(() => sandbox?.stop());

  const sh = (script: string) => output(sandbox.hosts[0].exec(["sh", "-ec", script]));
  /** The hosts' network is reached only from inside the sandbox. */
  async function evaluate(expression: string) {
    const script = `
      const { SshSession } = require(${JSON.stringify(resolve("dist/provider/clients/ssh/session"))});
      const { shareBastion } = require(${JSON.stringify(resolve("dist/provider/clients/ssh/bastions"))});
      const server = (login) => ({ host: "${sandbox.hosts[0].ip}", port: 22, login: { username: "root", ...login } });
      const whoami = async (login, bastion) => {
        try {
          const session = await SshSession.open(server(login), 120000, bastion);
          return (await session.run({ script: "whoami", timeoutMs: 120000 }).finally(() => session.close())).stdout.trim();
        } catch (error) {
          return error.message;
        }
      };
      (async () => console.log(JSON.stringify(await (${expression}))))();`;
    return JSON.parse(await output(sandbox.run(process.execPath, ["-e", script])));
  }
  const makeKey = (name, options) =>
    sh(
      `cd /keys; ssh-keygen -q -N '' -a 1 ${options} -f ${name}; cat ${name}.pub >> /root/.ssh/authorized_keys; cat ${name}`,
    );

  test("every key that ssh-keygen writes logs in, but for one cipher", async () => {
    const types = ["-t ed25519", "-t ecdsa -b 256", "-t ecdsa -b 384", "-t ecdsa -b 521", "-t rsa -b 2048"];
    const ciphers = (await sh("ssh -Q cipher")).split("\n");
    const options = [
      ...types.flatMap((type) =>
        ["", "-m PEM", "-m PKCS8"].flatMap((format) => ["", "-N secret"].map((lock) => `${type} ${format} ${lock}`)),
      ),
      ...ciphers.map((cipher) => `-t ed25519 -N secret -Z ${cipher}`),
    ];
    const logins = [];
    for (const [index, each] of options.entries())
      logins.push({ privateKey: await makeKey(`key${index}`, each), passphrase: "secret" });

    // All at once, which is more than sshd's MaxStartups lets in.
    const results = await evaluate(`Promise.all(${JSON.stringify(logins)}.map((login) => whoami(login)))`);
    expect(options.map((each, index) => [each, results[index]]).filter(([, result]) => result !== "root")).toEqual([
      [expect.stringContaining("chacha20-poly1305"), expect.stringContaining("ssh-keygen -p -Z")],
    ]);
  });

  test("an agent's seventh key is refused as a login, until publicKey picks it", async () => {
    await sh("cd /keys; for n in 1 2 3 4 5 6; do ssh-keygen -q -N '' -t ed25519 -f wrong$n; done");
    await makeKey("seventh", "-t rsa -b 2048");
    const keys = [];
    for (const name of [1, 2, 3, 4, 5, 6].map((n) => `wrong${n}`).concat("seventh"))
      keys.push(await sh(`cat /keys/${name}`));
    const publicKey = await sh("cat /keys/seventh.pub");
    const withAgent = `new Promise((resolve) => {
      const { AgentProtocol, utils } = require(${JSON.stringify(require.resolve("ssh2"))});
      const keys = ${JSON.stringify(keys)}.map((key) => utils.parseKey(key));
      process.env.SSH_AUTH_SOCK = ${JSON.stringify(`${sandbox.directory}/agent`)};
      require("net").createServer((socket) => {
        const protocol = new AgentProtocol(false);
        protocol.on("identities", (request) => protocol.getIdentitiesReply(request, keys));
        protocol.on("sign", (request, _key, data, { hash }) => protocol.signReply(request, keys[6].sign(data, hash)));
        socket.pipe(protocol).pipe(socket);
      }).unref().listen(process.env.SSH_AUTH_SOCK, resolve);
    })`;
    expect(
      await evaluate(
        `${withAgent}.then(async () => [await whoami({}), await whoami(${JSON.stringify({ publicKey })})])`,
      ),
    ).toEqual([expect.stringContaining('Pick one with "publicKey"'), "root"]);
  });

  test("24 pools get through one bastion with sshd's defaults", async () => {
    const login = JSON.stringify({ privateKey: sandbox.lab.privateKey });
    const pool = `async () => {
      const share = shareBastion(server(${login}), 120000);
      return whoami(${login}, await share.session).finally(share.release);
    }`;
    expect(await evaluate(`Promise.all(Array.from({ length: 24 }, ${pool}))`)).toEqual(Array(24).fill("root"));
  });

  test("a host whose sshd starts late is waited for", async () => {
    await sh("systemctl stop ssh; systemd-run --on-active=3 --timer-property=AccuracySec=1 systemctl start ssh");
    expect(await evaluate(`whoami(${JSON.stringify({ privateKey: sandbox.lab.privateKey })})`)).toBe("root");
  });

  test("sudo under requiretty is refused with the line that lifts it, and that line works", async () => {
    await sh(`useradd -m -p '*' ops; cp -r /root/.ssh /home/ops; chown -R ops /home/ops
      printf 'Defaults requiretty\\nops ALL=NOPASSWD: ALL\\n' > /etc/sudoers.d/ops`);
    const attempt = () =>
      evaluate(`whoami(${JSON.stringify({ username: "ops", privateKey: sandbox.lab.privateKey })})`);
    const [, line] = /Add "(.*)" to sudoers/.exec(await attempt());
    await sh(`echo '${line}' >> /etc/sudoers.d/ops`);
    expect(await attempt()).toBe("root");
  });
});
