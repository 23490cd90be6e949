apiVersion: v1
kind: Service
metadata:
  name: metalshard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "metalshard.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A pod that is not ready has metrics too.
  publishNotReadyAddresses: true
  selector: {{- include "metalshard.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics

{{- if .Values.metrics.authorize }}
{{- $_ := required "metrics.authorize needs metrics.tlsSecret, or tokens would travel in the clear" .Values.metrics.tlsSecret }}
{{- if .Values.namespacedOnly }}
{{- fail "metrics.authorize needs a ClusterRole to review tokens, which namespacedOnly rules out" }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "metalshard.sharedName" . }}-metrics-reader
  labels: {{- include "metalshard.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}

{{- if .Values.metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: metalshard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "metalshard.labels" . | fromYaml) .Values.metrics.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "metalshard.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.metrics.serviceMonitor.interval | quote }}
      {{- with .Values.metrics.tlsSecret }}
      scheme: https
      tlsConfig:
        serverName: metalshard.{{ $.Release.Namespace }}.svc
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
      {{- if .Values.metrics.authorize }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
{{- end }}
