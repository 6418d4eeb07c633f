name: cluster
description: A machine-learning cluster in one program
runtime: nodejs
