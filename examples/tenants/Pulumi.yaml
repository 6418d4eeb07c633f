name: tenants
description: Tenant namespaces, each with its own UID block and SELinux label
runtime: nodejs
