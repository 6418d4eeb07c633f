import fc from "fast-check";
import { parse, parseAllDocuments, stringify } from "yaml";
import { userDataDigestOf } from "../../../provider/resources/baremetal-machine/machine/recipe";
import { normaliseUserData } from "../../../provider/resources/baremetal-machine/machine/user-data";

const identity = { hostname: "gpu-01", providerID: "baremetal:///inventory-1", volumes: [] };
const normalised = (text: string, more = {}) => normaliseUserData(text, { ...identity, ...more }, "It");
const withJoin = (version: string, rest = "") =>
  `#cloud-config\n${stringify({ write_files: [{ path: "/join", content: `apiVersion: kubeadm.k8s.io/${version}\nkind: JoinConfiguration\n${rest}` }] })}`;
const registrationIn = (text: string) => parse(parse(normalised(text)).write_files[0].content).nodeRegistration;
const criSocket = "unix:///var/run/containerd/containerd.sock";

const CLUSTER_API = `## template: jinja
#cloud-config

write_files:
-   path: /run/kubeadm/kubeadm-join-config.yaml
    owner: root:root
    permissions: '0640'
    content: |
      ---
      apiVersion: kubeadm.k8s.io/v1beta3
      discovery:
        bootstrapToken:
          token: abcdef.0123456789abcdef
      kind: JoinConfiguration
      nodeRegistration:
        kubeletExtraArgs:
          node-ip: '{{ ds.meta_data["ip"] }}'
          provider-id: PROVIDER_ID
        name: {{ ds.meta_data.local_hostname }}
      ---
      apiVersion: kubelet.config.k8s.io/v1beta1
      kind: KubeletConfiguration
      maxPods: 250
runcmd:
  - kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml && echo success > /run/cluster-api/bootstrap-success.complete
`;

describe("user data", () => {
  test("of Cluster API keeps its header, its templates and its other documents", () => {
    const text = normalised(CLUSTER_API);
    expect(text).toMatch(/^## template: jinja\n#cloud-config\n/);
    expect(text).toContain(`node-ip: '{{ ds.meta_data["ip"] }}'`);
    const { hostname, write_files, runcmd } = parse(text);
    const [join, kubelet] = parseAllDocuments(write_files[0].content).map((document) => document.toJS());
    expect([hostname, write_files.length, runcmd, kubelet.maxPods]).toEqual([
      "gpu-01",
      1,
      parse(CLUSTER_API).runcmd,
      250,
    ]);
    expect(join.nodeRegistration).toMatchObject({
      name: "gpu-01",
      criSocket,
      kubeletExtraArgs: { "provider-id": identity.providerID },
    });
    expect(normalised(text)).toBe(text);
  });

  test.each([
    ["CRLF", CLUSTER_API.replaceAll("\n", "\r\n")],
    ["a byte order mark", `\ufeff${CLUSTER_API}`],
    ["a blank first line", `\n  ${CLUSTER_API}`],
    ["no last line break", CLUSTER_API.trimEnd()],
  ])("is the same when saved with %s", (_, text) => {
    expect(normalised(text)).toBe(normalised(CLUSTER_API));
    expect(userDataDigestOf(text)).toBe(userDataDigestOf(CLUSTER_API));
  });

  test("gets its flags in the form of its kubeadm version, and keeps a CRI socket of its own", () => {
    const flag = { name: "provider-id", value: identity.providerID };
    expect(registrationIn(withJoin("v1beta4"))).toEqual({ name: "gpu-01", criSocket, kubeletExtraArgs: [flag] });
    expect(registrationIn(withJoin("v1beta3", "nodeRegistration:\n")).kubeletExtraArgs).toEqual({
      [flag.name]: flag.value,
    });
    const own =
      "nodeRegistration: { criSocket: crio, kubeletExtraArgs: [{ name: provider-id, value: old }, { name: v, value: '2' }] }";
    expect(registrationIn(withJoin("v1beta4", own))).toMatchObject({
      criSocket: "crio",
      kubeletExtraArgs: [{ name: "v", value: "2" }, flag],
    });
  });

  test.each(["#cloud-config", "#cloud-config\n---\nwrite_files:\nruncmd: [kubeadm join]\n"])(
    "with no JoinConfiguration gets the provider id through the kubelet's defaults: %j",
    (text) => {
      expect(parse(normalised(text)).write_files[0]).toEqual({
        path: "/etc/default/kubelet",
        content: expect.stringContaining(`--provider-id=${identity.providerID}`),
      });
    },
  );

  test("leaves a script that writes a JoinConfiguration as it is", () => {
    const content = "#!/bin/sh\ncat >/join <<EOF\nkind: JoinConfiguration\nEOF\nkubeadm join --config /join\n";
    const { write_files } = parse(
      normalised(`#cloud-config\n${stringify({ write_files: [{ path: "/a", content }] })}`),
    );
    expect(write_files[0].content).toBe(content);
    expect(write_files[1].content).toContain(`--provider-id=${identity.providerID}`);
  });

  test("keeps the spellings that YAML 1.1 reads in its own way", () => {
    const lines = ["a: 0640", "b: no", "c: 1e3", "d:", "e: 2026-01-01", "f: '007'", "g: ~"];
    expect(normalised(`#cloud-config\n${lines.join("\n")}\n`, { hostname: "007" })).toContain(
      `${lines.join("\n")}\nhostname: "007"\n`,
    );
  });

  test("keeps any text as it was", () => {
    const awkward = fc.constantFrom("'", '"', " ", "$(id)", "\n", "#", ": ", "\\", "- ", "é", "{{ a }}", "no", "\t");
    fc.assert(
      fc.property(fc.array(fc.string({ unit: awkward })), (runcmd) => {
        const text = `#cloud-config\n${stringify({ runcmd })}`;
        expect(parse(normalised(text)).runcmd).toEqual(parse(text).runcmd);
      }),
      { seed: 6, numRuns: 150 },
    );
  });

  test("mounts a host's volumes, and joins only if the required ones are there", () => {
    const volume = { filesystemUUID: "u", filesystemType: "xfs", mountOptions: ["noatime"] };
    const volumes = [
      { ...volume, mountPath: "/data", effectiveRequired: true },
      { ...volume, mountPath: "/cache", effectiveRequired: false },
    ];
    const { mounts, runcmd } = parse(normalised("#cloud-config\nruncmd: [kubeadm join]", { volumes }));
    expect(mounts).toEqual(
      ["/data", "/cache"].map((path) => ["UUID=u", path, "xfs", "defaults,noatime,nofail", "0", "2"]),
    );
    expect(runcmd).toEqual(["mountpoint -q '/data' || exit 1", "kubeadm join"]);
  });

  test.each([
    ["#!/bin/sh\necho hunter2", 'does not begin with the line "#cloud-config"'],
    ["#cloud-config\na: 1\nb: [hunter2\nc: 3", "is not valid YAML at line 4"],
    ["#cloud-config\n- hunter2", "is not a map"],
    ["#cloud-config\nwrite_files: hunter2", "has a write_files that is not a list"],
    ["#cloud-config\nfqdn: {{ hunter2 }}", "is not quoted"],
    ["#cloud-config\nwrite_files: [{ path: /etc/default/kubelet, content: hunter2 }]", "has nowhere to go"],
    [withJoin("v1beta4", "controlPlane: { certificateKey: hunter2 }"), "workers only"],
    [`#cloud-config\na: ${"hunter2".repeat(40_000)}`, "takes 274 KiB, above the limit of 256 KiB"],
  ])("is refused without being quoted: case %#", (text, message) => {
    expect(() => normalised(text)).toThrow(message);
    expect(() => normalised(text)).not.toThrow("hunter2");
  });

  test("counts as changed for anything but a token, also for a word that looks like one", () => {
    const digests = (template: string) =>
      ["abcdef.0123456789abcdef", "zyxwvu.fedcba9876543210"].map((word) =>
        userDataDigestOf(template.replace("X", word)),
      );
    for (const same of ["token: X", 'tlsBootstrapToken: "X"', "kubeadm join --token X", "--token=X"])
      expect(new Set(digests(same)).size).toBe(1);
    expect(new Set(digests("ntp: X.example")).size).toBe(2);
  });
});
