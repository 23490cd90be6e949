# The parts of the ClusterServiceVersion that people read. `shardctl release` adds the rest from the chart.
annotations:
  capabilities: Seamless Upgrades
  categories: Integration & Delivery
  description: A sharded operator for large fleets of bare-metal servers, serving Metal3's API
examples:
  - apiVersion: metal3.io/v1alpha1
    kind: BareMetalHost
    metadata:
      name: rack1-01
    spec:
      online: false
      bootMACAddress: "00:00:5e:00:53:01"
      bmc:
        address: redfish-virtualmedia://192.0.2.1/redfish/v1/Systems/1
        credentialsName: rack1-bmc
spec:
  displayName: metalshard
  description: |
    metalshard enrols, inspects, powers and provisions bare-metal servers through their Redfish BMCs. It serves
    Metal3's API, in place of the Bare Metal Operator and Ironic.

    It starts by itself. Create BareMetalHosts, and the Secrets with their BMC logins, in any namespace that it watches.
  keywords: [bare-metal, metal3, redfish]
  maturity: alpha
  minKubeVersion: 1.30.0
  provider:
    name: metalshard
