apiVersion: v1
kind: ServiceAccount
metadata:
  name: metalshard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "metalshard.labels" . | nindent 4 }}

{{- $shared := include "metalshard.sharedName" . }}
{{- $grants := list (dict "rules" "own" "name" "metalshard" "namespace" .Release.Namespace) }}
{{- /* With no namespace named, this is one empty namespace: the whole cluster. */}}
{{- range include "metalshard.namespaces" . | splitList "," }}
{{- $grants = append $grants (dict "rules" "hosts" "name" (print $shared "-hosts") "namespace" .) }}
{{- end }}
{{- if not .Values.namespacedOnly }}
{{- $grants = append $grants (dict "rules" "cluster" "name" $shared) }}
{{- end }}

{{- range $grants }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "metalshard.labels" $ | nindent 4 }}
rules: {{- include (print "metalshard.rules." .rules) $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "metalshard.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: metalshard
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
