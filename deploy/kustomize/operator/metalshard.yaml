# Written by `make generate`. Do not edit.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metalshard
  namespace: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: metalshard
  policyTypes:
  - Ingress
  - Egress
  ingress:
  - ports:
    - port: 8080
      protocol: TCP
  egress:
  - {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: metalshard
  namespace: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: metalshard
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: metalshard
  namespace: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: metalshard-hosts
  labels:
    app.kubernetes.io/name: metalshard
rules:
- apiGroups:
  - metal3.io
  resources:
  - baremetalhosts
  - bmceventsubscriptions
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - metal3.io
  resources:
  - dataimages
  - hostupdatepolicies
  verbs:
  - get
  - list
  - watch
  - patch
  - delete
- apiGroups:
  - metal3.io
  resources:
  - hostfirmwarecomponents
  - hostfirmwaresettings
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - metal3.io
  resources:
  - hardwaredata
  - preprovisioningimages
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - metal3.io
  resources:
  - firmwareschemas
  verbs:
  - get
  - create
- apiGroups:
  - metal3.io
  resources:
  - baremetalhosts/status
  - bmceventsubscriptions/status
  - dataimages/status
  - hostfirmwarecomponents/status
  - hostfirmwaresettings/status
  - preprovisioningimages/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - baremetal-operator
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: metalshard
  labels:
    app.kubernetes.io/name: metalshard
rules:
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  resourceNames:
  - baremetalhosts.metal3.io
  - bmceventsubscriptions.metal3.io
  - dataimages.metal3.io
  - firmwareschemas.metal3.io
  - hardwaredata.metal3.io
  - hostfirmwarecomponents.metal3.io
  - hostfirmwaresettings.metal3.io
  - hostupdatepolicies.metal3.io
  - preprovisioningimages.metal3.io
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: metalshard-hosts
  labels:
    app.kubernetes.io/name: metalshard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: metalshard-hosts
subjects:
- kind: ServiceAccount
  name: metalshard
  namespace: metalshard-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: metalshard
  labels:
    app.kubernetes.io/name: metalshard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: metalshard
subjects:
- kind: ServiceAccount
  name: metalshard
  namespace: metalshard-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: metalshard
  namespace: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - ''
  resources:
  - secrets
  resourceNames:
  - metalshard-gateway
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: metalshard
  namespace: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: metalshard
subjects:
- kind: ServiceAccount
  name: metalshard
  namespace: metalshard-system
---
apiVersion: v1
kind: Service
metadata:
  name: metalshard
  namespace: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: metalshard
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: metalshard
  namespace: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
spec:
  replicas: 2
  serviceName: metalshard
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: metalshard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: metalshard
    spec:
      serviceAccountName: metalshard
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: metalshard
        image: localhost/metalshard:0.1.0
        imagePullPolicy: IfNotPresent
        args:
        - run
        env:
        - name: METALSHARD_HTTP_ADDRESS
          value: :8080
        ports:
        - name: metrics
          containerPort: 8080
        startupProbe:
          httpGet:
            path: /healthz
            port: metrics
            scheme: HTTP
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
            scheme: HTTP
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
            scheme: HTTP
          periodSeconds: 3
          timeoutSeconds: 3
        resources:
          limits:
            cpu: '2'
            memory: 2Gi
          requests:
            cpu: 250m
            memory: 768Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: scratch
          mountPath: /tmp
      volumes:
      - name: scratch
        emptyDir:
          sizeLimit: 5Gi
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: metalshard
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: metalshard
  labels:
    app.kubernetes.io/name: metalshard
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
        namespace: metalshard-system
    resourceRules:
    - apiGroups:
      - coordination.k8s.io
      - ''
      resources:
      - leases
      - configmaps
      namespaces:
      - '*'
      verbs:
      - '*'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: metalshard
  name: baremetalhosts.metalshard.io
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: object.metadata.?annotations[?'inspect.metal3.io'].hasValue() || object.metadata.?annotations[?'inspect.metal3.io/hardwaredetails'].hasValue()
      || !(object.?spec.?userData.?namespace.orValue('') in ['', request.namespace]) || !(object.?spec.?networkData.?namespace.orValue('')
      in ['', request.namespace]) || !(object.?spec.?metaData.?namespace.orValue('') in ['', request.namespace]) || (oldObject
      != null && (object.metadata.?annotations[?'metalshard.io/grant'].orValue('') != oldObject.metadata.?annotations[?'metalshard.io/grant'].orValue('')
      && (object.metadata.?annotations[?'metalshard.io/grant'].orValue('').contains(oldObject.metadata.uid) || object.metadata.?annotations[?'metalshard.io/grant'].orValue('').contains('\\u'))
      || object.metadata.?annotations[?'metalshard.io/record'].orValue('') != oldObject.metadata.?annotations[?'metalshard.io/record'].orValue('')
      && (object.metadata.?annotations[?'metalshard.io/record'].orValue('').contains(oldObject.metadata.uid) || object.metadata.?annotations[?'metalshard.io/record'].orValue('').contains('\\u')))
      && !authorizer.requestResource.subresource('status').check('patch').allowed())
    name: has-something-to-check
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - metal3.io
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      - UPDATE
      resources:
      - baremetalhosts
      scope: '*'
  validations:
  - expression: '!(oldObject != null && (object.metadata.?annotations[?''metalshard.io/grant''].orValue('''') != oldObject.metadata.?annotations[?''metalshard.io/grant''].orValue('''')
      && (object.metadata.?annotations[?''metalshard.io/grant''].orValue('''').contains(oldObject.metadata.uid) || object.metadata.?annotations[?''metalshard.io/grant''].orValue('''').contains(''\\u''))
      || object.metadata.?annotations[?''metalshard.io/record''].orValue('''') != oldObject.metadata.?annotations[?''metalshard.io/record''].orValue('''')
      && (object.metadata.?annotations[?''metalshard.io/record''].orValue('''').contains(oldObject.metadata.uid) || object.metadata.?annotations[?''metalshard.io/record''].orValue('''').contains(''\\u'')))
      && !authorizer.requestResource.subresource(''status'').check(''patch'').allowed())'
    message: 'only the operator may set metalshard.io/grant and metalshard.io/record: leave them out of the manifest'
    reason: Forbidden
  - expression: object.metadata.?annotations[?'inspect.metal3.io'].orValue('') in ['', 'disabled'] || oldObject != null &&
      object.metadata.?annotations[?'inspect.metal3.io'].orValue('') == oldObject.metadata.?annotations[?'inspect.metal3.io'].orValue('')
    message: invalid value for the inspect.metal3.io annotation, allowed are "disabled" or ""
    reason: Invalid
  - expression: object.metadata.?annotations[?'inspect.metal3.io'].orValue('') != 'disabled' || object.?spec.?inspectionMode.orValue('')
      in ['', 'disabled'] || oldObject != null && object.metadata.?annotations[?'inspect.metal3.io'].orValue('') == oldObject.metadata.?annotations[?'inspect.metal3.io'].orValue('')
      && object.?spec.?inspectionMode.orValue('') == oldObject.?spec.?inspectionMode.orValue('')
    message: inspect.metal3.io annotation and inspectionMode field have contradicting values
    reason: Invalid
  - expression: object.metadata.?annotations[?'inspect.metal3.io/hardwaredetails'].orValue('') == '' || object.metadata.?annotations[?'inspect.metal3.io'].orValue('')
      == 'disabled' || object.?spec.?inspectionMode.orValue('') == 'disabled' || oldObject != null && object.metadata.?annotations[?'inspect.metal3.io/hardwaredetails'].orValue('')
      == oldObject.metadata.?annotations[?'inspect.metal3.io/hardwaredetails'].orValue('') && object.metadata.?annotations[?'inspect.metal3.io'].orValue('')
      == oldObject.metadata.?annotations[?'inspect.metal3.io'].orValue('') && object.?spec.?inspectionMode.orValue('') ==
      oldObject.?spec.?inspectionMode.orValue('')
    message: inspection must be disabled for the inspect.metal3.io/hardwaredetails annotation
    reason: Invalid
  - expression: object.metadata.?annotations[?'inspect.metal3.io'].orValue('') != 'disabled' || object.?spec.?bmc.?address.orValue('')
      == '' || object.?spec.?bootMACAddress.orValue('') != '' || oldObject != null && object.metadata.?annotations[?'inspect.metal3.io'].orValue('')
      == oldObject.metadata.?annotations[?'inspect.metal3.io'].orValue('') && object.?spec.?bmc.?address.orValue('') == oldObject.?spec.?bmc.?address.orValue('')
      && object.?spec.?bootMACAddress.orValue('') == oldObject.?spec.?bootMACAddress.orValue('')
    message: BMC driver requires a BootMACAddress value when inspection is disabled
    reason: Invalid
  - expression: object.?spec.?userData.?namespace.orValue('') in ['', request.namespace] || oldObject != null && object.?spec.?userData.?namespace.orValue('')
      == oldObject.?spec.?userData.?namespace.orValue('')
    message: 'userData: cross-namespace Secret references are not allowed'
    reason: Invalid
  - expression: object.?spec.?networkData.?namespace.orValue('') in ['', request.namespace] || oldObject != null && object.?spec.?networkData.?namespace.orValue('')
      == oldObject.?spec.?networkData.?namespace.orValue('')
    message: 'networkData: cross-namespace Secret references are not allowed'
    reason: Invalid
  - expression: object.?spec.?metaData.?namespace.orValue('') in ['', request.namespace] || oldObject != null && object.?spec.?metaData.?namespace.orValue('')
      == oldObject.?spec.?metaData.?namespace.orValue('')
    message: 'metaData: cross-namespace Secret references are not allowed'
    reason: Invalid
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: metalshard
  name: bmceventsubscriptions.metalshard.io
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: object.?spec.?httpHeadersRef.hasValue()
    name: has-something-to-check
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - metal3.io
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      resources:
      - bmceventsubscriptions
      scope: '*'
  validations:
  - expression: object.spec.httpHeadersRef.?namespace.orValue('') == request.namespace || oldObject != null && object.spec.httpHeadersRef.?namespace.orValue('')
      == oldObject.spec.httpHeadersRef.?namespace.orValue('')
    message: httpHeadersRef must name the subscription's own namespace
    reason: Invalid
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: metalshard
  name: baremetalhosts.metalshard.io
spec:
  policyName: baremetalhosts.metalshard.io
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: metalshard
  name: bmceventsubscriptions.metalshard.io
spec:
  policyName: bmceventsubscriptions.metalshard.io
  validationActions:
  - Deny
