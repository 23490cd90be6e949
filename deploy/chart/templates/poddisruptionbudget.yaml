{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: metalshard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "metalshard.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # Pods that wait for their CRDs are not ready, and must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "metalshard.selector" . | nindent 6 }}
{{- end }}
