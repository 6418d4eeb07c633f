#!/usr/bin/env bash
# Runs the lifecycle tests of the last commit on newer and older versions than the other commands do: Node 22, the newest
# @pulumi/pulumi and Kubernetes 1.30. Arguments go to Jest. A `pulumi` on PATH takes the place of the sandbox's.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work" # One test runs Node as another user.
git clone --quiet "$(dirname "$0")/.." "$work/project"
cd "$work/project"

if (($(node -p 'parseInt(process.versions.node)') < 22)); then
  micromamba create --quiet --yes --prefix "$work/node" --override-channels --channel conda-forge nodejs=22
  PATH="$work/node/bin:$PATH"
fi
npm install --ignore-scripts --no-audit --no-fund --save-dev @pulumi/pulumi@latest
npm run --silent build

# Suites with hosts keep the default version: older kubeadm needs crictl, which the hosts lack.
export COMPUTE_FLEET_KUBERNETES_VERSION=${COMPUTE_FLEET_KUBERNETES_VERSION:-1.30.3}
echo "Node $(node --version), @pulumi/pulumi $(node -p 'require("@pulumi/pulumi/package.json").version')," \
  "Pulumi CLI $(node dist/cli/main.js sandbox -- sh -c 'pulumi version'), Kubernetes $COMPUTE_FLEET_KUBERNETES_VERSION"
npx jest --selectProjects=quick --selectProjects=lifecycle "$@"
