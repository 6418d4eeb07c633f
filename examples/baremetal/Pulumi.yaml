name: baremetal
description: Two worker Nodes on a rack of three Elemental hosts
runtime: nodejs
