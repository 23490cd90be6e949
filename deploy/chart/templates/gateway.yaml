{{- if include "metalshard.gateway" . }}
{{- $gateway := .Values.gateway }}
{{- $_ := required "an agent needs gateway.url: the https:// address at which hosts and BMCs reach the gateway" $gateway.url }}
apiVersion: v1
kind: Service
metadata:
  name: metalshard-gateway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "metalshard.labels" . | nindent 4 }}
  {{- with $gateway.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $gateway.service.type }}
  selector: {{- include "metalshard.selector" . | nindent 4 }}
  ports:
    - name: gateway
      port: {{ $gateway.service.port }}
      targetPort: 6385
      {{- with $gateway.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
    {{- if $gateway.httpUrl }}
    - name: gateway-http
      port: {{ $gateway.service.httpPort }}
      targetPort: 6180
      {{- with $gateway.service.httpNodePort }}
      nodePort: {{ . }}
      {{- end }}
    {{- end }}

{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metalshard-gateway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "metalshard.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "metalshard.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: 6385, protocol: TCP}
        {{- if $gateway.httpUrl }}
        - {port: 6180, protocol: TCP}
        {{- end }}
      {{- with .Values.networkPolicy.gatewayFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
