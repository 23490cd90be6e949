apiVersion: v2
name: metalshard
description: A sharded operator for large fleets of bare-metal servers, serving Metal3's API
type: application
kubeVersion: ">=1.30.0-0"
keywords: [bare-metal, metal3, redfish]
# `make generate` writes these two from metalshard/__init__.py.
version: "0.1.0"
appVersion: "0.1.0"
