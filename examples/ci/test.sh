#!/bin/sh
# The stack's own test. Run it with: npx compute-fleet sandbox -- sh test.sh
set -eu

pulumi stack init test
pulumi up --yes --skip-preview
npx compute-fleet status
test "$(kubectl get queue vision -o 'jsonpath={.spec.resources.gpu.quota}')" = 8
