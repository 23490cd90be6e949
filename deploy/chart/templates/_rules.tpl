{{/* What the operator may do where hosts live. */}}
{{- define "metalshard.rules.hosts" -}}
- apiGroups: [metal3.io]
  resources: [baremetalhosts, bmceventsubscriptions]
  verbs: [get, list, watch, patch]
# The API server may require `delete` of whoever edits an object's owners.
- apiGroups: [metal3.io]
  resources: [dataimages, hostupdatepolicies]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [metal3.io]
  resources: [hostfirmwarecomponents, hostfirmwaresettings]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [metal3.io]
  resources: [hardwaredata, preprovisioningimages]
  verbs: [get, list, watch, create, patch]
- apiGroups: [metal3.io]
  resources: [firmwareschemas]
  verbs: [get, create]
- apiGroups: [metal3.io]
  resources:
    - baremetalhosts/status
    - bmceventsubscriptions/status
    - dataimages/status
    - hostfirmwarecomponents/status
    - hostfirmwaresettings/status
    - preprovisioningimages/status
  verbs: [patch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# To stand back while the Bare Metal Operator is running.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [baremetal-operator]
  verbs: [list]
{{- end }}

{{/* What it may do in its own namespace. */}}
{{- define "metalshard.rules.own" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, patch]
# The gateway's key. RBAC cannot limit `create` to a name.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [metalshard-gateway]
  verbs: [get]
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
{{- end }}

{{/* What it may do outside any namespace. */}}
{{- define "metalshard.rules.cluster" -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    {{- range .Files.Get "api/crds.yaml" | splitList "\n---\n" }}
    - {{ (fromYaml .).metadata.name }}
    {{- end }}
  verbs: [get]
{{- if .Values.metrics.authorize }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
{{- end }}
