{{- if and .Values.flowSchema.enabled (not .Values.namespacedOnly) }}
# Lease renewals, the assignment and a freeze must not queue behind a burst of the operator's own host writes.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ include "metalshard.sharedName" . }}
  labels: {{- include "metalshard.labels" . | nindent 4 }}
spec:
  matchingPrecedence: 200
  priorityLevelConfiguration:
    name: leader-election
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: metalshard
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: [coordination.k8s.io, ""]
          resources: [leases, configmaps]
          namespaces: ["*"]
          verbs: ["*"]
{{- end }}
