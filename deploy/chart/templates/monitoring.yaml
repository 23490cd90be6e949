{{- if .Values.metrics.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: metalshard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "metalshard.labels" . | fromYaml) .Values.metrics.prometheusRule.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: metalshard-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "metalshard.labels" . | fromYaml) .Values.metrics.dashboard.labels | toYaml | nindent 4 }}
data:
  metalshard.json: |- {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
