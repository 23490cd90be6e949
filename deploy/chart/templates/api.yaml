{{- $labels := include "metalshard.labels" . | fromYaml }}
{{- if .Values.crds.install }}
{{- range .Files.Get "api/crds.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml . }}
{{- $_ := merge $crd.metadata.labels $labels }}
{{- /* Deleting a CRD deletes every object of its kind, so no value lets Helm do that. */}}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- if and .Values.admissionPolicy.enabled (not .Values.namespacedOnly) }}
{{- range .Files.Get "api/admission.yaml" | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $name := replace "metalshard" (include "metalshard.sharedName" $) $object.metadata.name }}
{{- $_ := set $object "metadata" (dict "name" $name "labels" $labels) }}
{{- if $object.spec.policyName }}
{{- $_ := set $object.spec "policyName" $name }}
{{- with include "metalshard.namespaces" $ }}
{{- $watched := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (splitList "," .) }}
{{- $_ := set $object.spec "matchResources" (dict "namespaceSelector" (dict "matchExpressions" (list $watched))) }}
{{- end }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
