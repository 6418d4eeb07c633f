// What stands in for download.docker.com and for the RPMs of pkgs.k8s.io: their layout and names, Debian's programs.
import { basename } from "node:path";
import { APT, build, KUBELET_UNIT } from "../../lifecycle/machine-pool/mirror";
import type { Lab } from "../../lifecycle/machine-pool/support";

/** Fills the folder containerd.io, from the packages of containerd and runc. Docker's configuration turns CRI off. */
const CONTAINERD_IO = `
dpkg-deb -x "$1" unpacked
dpkg-deb -x "$2" unpacked
mkdir -p containerd.io/usr/bin containerd.io/usr/lib/systemd/system containerd.io/etc/containerd
(cd unpacked/usr; mv bin/containerd bin/containerd-shim-runc-v2 bin/ctr sbin/runc ../../containerd.io/usr/bin)
mv $(find unpacked -name containerd.service) containerd.io/usr/lib/systemd/system
echo 'disabled_plugins = ["cri"]' >containerd.io/etc/containerd/config.toml
rm -r unpacked`;

/** `pack NAME VERSION UNIT FIELDS` makes a package of the folder NAME, which starts its service. */
const PACK = `
pack() {
  mkdir $1/DEBIAN
  printf "Package: $1\\nVersion: $2\\nArchitecture: all\\nMaintainer: none\\nDescription: test\\n$4\\n" >$1/DEBIAN/control
  (cd $1; find . -path './etc/*' -type f | cut -c 2-) >$1/DEBIAN/conffiles
  printf '#!/bin/sh -e\\nsystemctl daemon-reload\\nsystemctl enable %s\\nsystemctl restart %s\\n' $3 $3 >$1/DEBIAN/postinst
  chmod 755 $1/DEBIAN/postinst
  dpkg-deb -Z none -b $1 .
  rm -r $1
}`;

const CONTAINERD_DEB = `${PACK}${CONTAINERD_IO}
pack containerd.io "$3" containerd 'Conflicts: containerd, runc\\nProvides: containerd, runc\\nReplaces: containerd, runc'`;

const DOCKER_DEB = `${PACK}
mkdir -p docker-ce/usr/bin docker-ce/usr/lib/systemd/system
dpkg-deb -x "$1" unpacked
mv $(find unpacked/usr/*bin -type f -name 'docker*') docker-ce/usr/bin
rm -r unpacked
cat >docker-ce/usr/lib/systemd/system/docker.service <<END
[Unit]
After=containerd.service
Requires=containerd.service
[Service]
Type=notify
ExecStart=/usr/bin/dockerd --containerd=/run/containerd/containerd.sock
Delegate=yes
KillMode=process
[Install]
WantedBy=multi-user.target
END
pack docker-ce 5:20.10.24-1 docker 'Depends: containerd.io (>= 1.6.24)'`;

const DISTS = `${APT}
gpg --armor --export >gpg
index=stable/binary-$(dpkg --print-architecture)/Packages
packages pool/*.deb >Packages
for suite in bookworm trixie; do
  install -D -m 644 Packages dists/$suite/$index
  (cd dists/$suite; { printf 'Suite: %s\\nComponents: stable\\n' $suite; release $index; } | gpg --batch --clearsign -o InRelease)
done`;

export const versionOf = (deb: string) => /_(\d+\.\d+\.\d+)/.exec(basename(deb))![1];

/** Adds `/docker/linux/debian` to the mirror, with Docker and each of `containerds`. */
export async function publishDocker({ world }: Lab, containerds: string[]) {
  const { packages, download } = world.sandbox.lab;
  const folder = "mirror/docker/linux/debian";
  for (const deb of containerds) {
    await build(world, `${folder}/pool`, CONTAINERD_DEB, [
      deb,
      packages.runc,
      `${versionOf(deb)}-1~debian.12~bookworm`,
    ]);
  }
  await build(world, `${folder}/pool`, DOCKER_DEB, Object.values(await download("bookworm", ["docker.io"])));
  await build(world, folder, DISTS);
}

const RPM_CONTENTS = `${CONTAINERD_IO}
dpkg-deb -x "$3" kubernetes-cni
shift 3
while [ $# -gt 0 ]; do
  install -D "$2" kubeadm-$1/usr/bin/kubeadm
  install -D "$3" kubelet-$1/usr/bin/kubelet
  mkdir -p kubelet-$1/usr/lib/systemd/system
  echo '${KUBELET_UNIT}' >kubelet-$1/usr/lib/systemd/system/kubelet.service
  shift 3
done
tar -cf ../rpm-contents.tar *
rm -r ./*`;

/** `pack FOLDER NAME VERSION RELEASE FIELDS` makes a signed RPM, and `index` a signed repository, in the current folder. */
const RPM = `
pack() {
  {
    printf "Name: $2\\nVersion: $3\\nRelease: $4\\nSummary: test\\nLicense: none\\nAutoReqProv: no\\n$5\\n"
    printf '%%description\\n%%install\\ncp -al /srv/contents/%s/. %%{buildroot}\\n%%files\\n' $1
    (cd /srv/contents/$1; find . -type f | cut -c 2- | sed 's|^/etc/|%config(noreplace) &|')
  } >/srv/package.spec
  rpmbuild -bb --quiet -D "_rpmdir $PWD" -D '_binary_payload w.ufdio' -D '__os_install_post %{nil}' \\
    -D '_build_id_links none' /srv/package.spec
  rpmsign -D '_gpg_name mirror' -D '__gpg /usr/bin/gpg' --addsign */$2-$3-*.rpm
}
index() {
  createrepo_c -q .
  gpg --batch --armor --detach-sign repodata/repomd.xml
  gpg --armor --export >repodata/repomd.xml.key
}
into() { mkdir -p /srv/www/$1; cd /srv/www/$1; }`;

/** Serves `/k8s` and `/docker` for dnf from the host `n`, the only machine that is sure to have RPM's tools. */
export async function startRpmMirror(lab: Lab, n: number, mirrorUrl: string, versions: string[]) {
  const { packages, programs } = lab.world.sandbox.lab;
  const args = [packages.containerd, packages.runc, packages.cni];
  for (const version of versions) {
    const { kubeadm, kubelet } = await programs(version);
    args.push(version, kubeadm, kubelet);
  }
  await build(lab.world, "mirror/rpm-contents", RPM_CONTENTS, args);
  const kubernetes = versions.map(
    (version) => `
    into k8s/core:/stable:/v${version.replace(/\.\d+$/, "")}/rpm
    pack kubernetes-cni kubernetes-cni 1.1.1 150500.1.1
    pack kubeadm-${version} kubeadm ${version} 150500.1.1
    pack kubelet-${version} kubelet ${version} 150500.1.1 'Requires: kubernetes-cni'
    index`,
  );
  await lab.sh(
    n,
    `${RPM}
    mkdir /srv/contents
    curl -fsS ${mirrorUrl}/rpm-contents.tar | tar -x -C /srv/contents
    gpg --batch --passphrase '' --quick-generate-key mirror rsa2048 sign never
    ${kubernetes.join("")}
    into docker/linux/rhel/9/$(uname -m)/stable
    pack containerd.io containerd.io ${versionOf(packages.containerd)} 3.1.el9 'Provides: containerd, runc'
    index
    cd /srv/www/docker/linux
    gpg --armor --export >rhel/gpg
    ln -s rhel centos
    systemd-run -q busybox httpd -f -p 8080 -h /srv/www`,
  );
  return { url: `http://${lab.ip(n)}:8080`, key: await lab.sh(n, "gpg --armor --export") };
}
