{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.metrics.tlsSecret) }}
{{- $authorities := dict "bmc-ca" .Values.bmc.caConfigMap "image-ca" .Values.agent.imageCaConfigMap }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: metalshard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "metalshard.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: metalshard
  # Under OrderedReady, a rollback waits for ever on the broken pod.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "metalshard.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "metalshard.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: metalshard
      # Service links would be named METALSHARD_*, like the operator's settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      # The image names the user, which leaves OpenShift free to pick another.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: metalshard
          image: {{ include "metalshard.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          env: {{- include "metalshard.env" . | nindent 12 }}
          ports:
            - name: metrics
              containerPort: 8080
            {{- if include "metalshard.gateway" . }}
            - name: gateway
              containerPort: 6385
            {{- if .Values.gateway.httpUrl }}
            - name: gateway-http
              containerPort: 6180
            {{- end }}
          # Keep answering until the gateway's Service has dropped this pod.
          lifecycle:
            preStop:
              sleep:
                seconds: 3
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics, scheme: {{ $scheme }}}
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: scratch
              mountPath: /tmp
            {{- range $name, $configMap := $authorities }}
            {{- if $configMap }}
            - name: {{ $name }}
              mountPath: /etc/metalshard/{{ $name }}
            {{- end }}
            {{- end }}
            {{- if .Values.metrics.tlsSecret }}
            - name: tls
              mountPath: /etc/metalshard/tls
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: scratch
          emptyDir:
            sizeLimit: {{ .Values.scratchSize | quote }}
        {{- range $name, $configMap := $authorities }}
        {{- if $configMap }}
        - name: {{ $name }}
          configMap:
            name: {{ quote $configMap }}
        {{- end }}
        {{- end }}
        {{- with .Values.metrics.tlsSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "metalshard.selector" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
