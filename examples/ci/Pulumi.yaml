name: ci
description: A stack that is tested, previewed and deployed by GitHub Actions
runtime: nodejs
