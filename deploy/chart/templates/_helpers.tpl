{{/*
Objects have fixed names. Pods in one namespace share its Leases, and so are one installation whatever they are
called: a second release there collides instead of joining the first.
*/}}

{{/* The name of objects outside our namespace. Installations that watch different namespaces may share a cluster. */}}
{{- define "metalshard.sharedName" -}}
metalshard{{ if include "metalshard.namespaces" . }}-{{ .Release.Namespace }}{{ end }}
{{- end }}

{{/* The namespaces to watch, separated by commas. Empty means all. */}}
{{- define "metalshard.namespaces" -}}
{{ join "," .Values.watchNamespaces | default (ternary .Release.Namespace "" .Values.namespacedOnly) }}
{{- end }}

{{- define "metalshard.selector" -}}
app.kubernetes.io/name: metalshard
{{- end }}

{{- define "metalshard.labels" -}}
{{- $standard := dict
  "app.kubernetes.io/instance" .Release.Name
  "app.kubernetes.io/version" .Chart.AppVersion
  "app.kubernetes.io/managed-by" .Release.Service
}}
{{- merge (include "metalshard.selector" . | fromYaml) $standard .Values.extraLabels | toYaml }}
{{- end }}

{{- define "metalshard.image" -}}
{{- $image := .Values.image }}
{{- $tag := $image.tag | default (ternary .Chart.AppVersion "" (empty $image.digest)) }}
{{- $image.repository }}{{ with $tag }}:{{ . }}{{ end }}{{ with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* Not empty when there is an agent image, ours or an outside controller's, and so a gateway. */}}
{{- define "metalshard.gateway" -}}
{{ if or .Values.agent.kernel (eq .Values.agent.preprovisioningImages "external") }}true{{ end }}
{{- end }}

{{/* The container's variables. Empty and false values are left out, so the operator's own defaults apply. */}}
{{- define "metalshard.env" -}}
{{- $agent := .Values.agent }}
{{- $gateway := .Values.gateway }}
{{- $settings := dict
  "HTTP_ADDRESS" ":8080"
  "NAMESPACES" (include "metalshard.namespaces" .)
  "BMC_CA_FILE" (and .Values.bmc.caConfigMap "/etc/metalshard/bmc-ca/ca.crt")
  "HTTP_TLS_CERT_FILE" (and .Values.metrics.tlsSecret "/etc/metalshard/tls/tls.crt")
  "HTTP_TLS_KEY_FILE" (and .Values.metrics.tlsSecret "/etc/metalshard/tls/tls.key")
  "METRICS_AUTH" .Values.metrics.authorize
  "AGENT_KERNEL" (join "," $agent.kernel)
  "AGENT_INITRAMFS" (join "," $agent.initramfs)
  "AGENT_ESP" (join "," $agent.esp)
  "AGENT_BIOS_LOADER" $agent.biosLoader
  "AGENT_KERNEL_ARGUMENTS" $agent.kernelArguments
  "PREPROVISIONING_IMAGES" (and (ne $agent.preprovisioningImages "off") $agent.preprovisioningImages)
  "IMAGE_CA_FILE" (and $agent.imageCaConfigMap "/etc/metalshard/image-ca/ca.crt")
  "GATEWAY_URL" $gateway.url
  "GATEWAY_HTTP_URL" $gateway.httpUrl
  "MEDIA_OVER_HTTP" $gateway.mediaOverHttp
  "NETWORK_BOOT" $gateway.networkBoot
  "LOOKUP_BY_MAC" $gateway.lookupByMac
}}
{{- $env := list }}
{{- range $name, $value := $settings }}
{{- if $value }}
{{- $env = append $env (dict "name" (print "METALSHARD_" $name) "value" (toString $value)) }}
{{- end }}
{{- end }}
{{- concat $env .Values.extraEnv | toYaml }}
{{- end }}
