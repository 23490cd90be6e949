# `shardctl release` fills in the image that it is given.
image:
  # Where the image is, with its registry.
  repository: localhost/metalshard
  # With no tag and no digest, the chart's version is the tag. `latest` is refused.
  tag: ""
  # sha256:HEX. A digest decides what runs, whatever the tag says.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets that hold the registry's login.
  pullSecrets: []

# Pods. Each runs one worker per CPU of its limit, and the hosts are spread over all workers.
replicas: 2

# For 10,000 hosts on two pods, with room for one of them to hold all. See Sizing in docs/performance.md.
resources:
  requests:
    cpu: 250m
    memory: 768Mi
  limits:
    cpu: "2"
    memory: 2Gi

# Namespaces in which hosts are managed. Each gets a Role, and must exist. Empty means all, through a ClusterRole.
watchNamespaces: []

# Create nothing cluster-wide: no ClusterRole, FlowSchema or admission policy.
# An empty watchNamespaces then means the release's namespace.
namespacedOnly: false

crds:
  # Install and upgrade the CRDs with the release. They are never uninstalled, since hosts would go with them.
  install: false

admissionPolicy:
  # Have the API server refuse malformed annotations, and forged ones of the operator's own.
  # Without it, whoever may edit a host can skip the takedown budget.
  enabled: true

flowSchema:
  # Give Lease renewals the API server's leader-election priority.
  enabled: true

podDisruptionBudget:
  enabled: true
  # A number or a percentage of the pods.
  maxUnavailable: 1

networkPolicy:
  # Admit traffic only to the metrics and gateway ports. Traffic out, to BMCs and hosts, is not limited.
  enabled: true
  # NetworkPolicy peers that may reach the metrics port. Empty means any.
  metricsFrom: []
  # Those that may reach the gateway: the networks of the hosts and BMCs. Empty means any.
  gatewayFrom: []

bmc:
  # A ConfigMap whose `ca.crt` holds CAs to trust for every BMC's certificate.
  caConfigMap: ""

# The agent writes images, cleans disks and inspects. Giving it an image turns the gateway on.
agent:
  # Each of these three lists URLs, or paths in the pod, as [ARCH=]LOCATION. ARCH is x86_64 unless given.
  kernel: []
  initramfs: []
  # A FAT image with GRUB, for booting the agent's ISO under UEFI.
  esp: []
  # A GRUB El Torito image, for booting it under legacy BIOS.
  biosLoader: ""
  # More arguments for the agent's kernel.
  kernelArguments: ""
  # Who writes the status of PreprovisioningImages: `built-in`, `external`, or `off` to have none.
  preprovisioningImages: "off"
  # A ConfigMap whose `ca.crt` holds CAs to trust for image servers.
  imageCaConfigMap: ""

gateway:
  # https://HOST:PORT at which hosts and BMCs reach the Service. Required with an agent. TLS must pass through.
  url: ""
  # http://HOST:PORT, likewise. Setting it opens the plain port, which the next two need.
  httpUrl: ""
  # Offer the agent's ISO over plain HTTP. Whoever reads that traffic gets the boot's token.
  mediaOverHttp: false
  # Serve iPXE scripts. While a host boots, whoever knows its MAC can get its token.
  networkBoot: false
  # Boot ready-made agent ISOs. The first to ask with a booting host's MAC gets its token.
  lookupByMac: false
  service:
    type: LoadBalancer
    # For example, to ask the load balancer for the address in `url`.
    annotations: {}
    port: 6385
    httpPort: 6180
    # Fixed node ports for the two. 0 leaves the choice to Kubernetes.
    nodePort: 0
    httpNodePort: 0

# The size of /tmp, where the gateway keeps boot images: allow 2Gi for each architecture.
scratchSize: 5Gi

metrics:
  # A kubernetes.io/tls Secret with which to serve metrics and probes over HTTPS. The ServiceMonitor expects
  # the issuer in its `ca.crt`, and the name metalshard.NAMESPACE.svc in the certificate.
  tlsSecret: ""
  # Require a token that may `get` /metrics: bind the scraper to the ClusterRole that ends in `-metrics-reader`.
  # Needs tlsSecret, and is not possible with namespacedOnly.
  authorize: false
  serviceMonitor:
    # Needs the Prometheus operator's CRDs.
    enabled: false
    interval: 30s
    # Labels by which your Prometheus selects it.
    labels: {}
  prometheusRule:
    # The alerts of files/alerts.yaml. Needs the Prometheus operator's CRDs too.
    enabled: false
    labels: {}
  dashboard:
    # A ConfigMap with files/dashboard.json, labelled for Grafana's sidecar.
    enabled: false
    labels:
      grafana_dashboard: "1"

# Labels for every object and pod. They cannot replace the standard ones.
extraLabels: {}

# Any other flag of `shardctl run`, as a METALSHARD_* variable: [{name: METALSHARD_WORKERS, value: "4"}].
extraEnv: []

# Volumes and their mounts, as in a pod spec: for an agent image that is not served over HTTP, say.
extraVolumes: []
extraVolumeMounts: []

# These go into the pod as they are.
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
