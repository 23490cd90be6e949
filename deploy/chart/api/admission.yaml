# Written by `make generate`. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: baremetalhosts.metalshard.io
  labels:
    app.kubernetes.io/name: metalshard
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - metal3.io
      apiVersions:
      - v1alpha1
      resources:
      - baremetalhosts
      operations:
      - CREATE
      - UPDATE
      scope: '*'
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
  matchConditions:
  - name: has-something-to-check
    expression: object.metadata.?annotations[?'inspect.metal3.io'].hasValue() || object.metadata.?annotations[?'inspect.metal3.io/hardwaredetails'].hasValue()
      || !(object.?spec.?userData.?namespace.orValue('') in ['', request.namespace]) || !(object.?spec.?networkData.?namespace.orValue('')
      in ['', request.namespace]) || !(object.?spec.?metaData.?namespace.orValue('') in ['', request.namespace]) || (oldObject
      != null && (object.metadata.?annotations[?'metalshard.io/grant'].orValue('') != oldObject.metadata.?annotations[?'metalshard.io/grant'].orValue('')
      && (object.metadata.?annotations[?'metalshard.io/grant'].orValue('').contains(oldObject.metadata.uid) || object.metadata.?annotations[?'metalshard.io/grant'].orValue('').contains('\\u'))
      || object.metadata.?annotations[?'metalshard.io/record'].orValue('') != oldObject.metadata.?annotations[?'metalshard.io/record'].orValue('')
      && (object.metadata.?annotations[?'metalshard.io/record'].orValue('').contains(oldObject.metadata.uid) || object.metadata.?annotations[?'metalshard.io/record'].orValue('').contains('\\u')))
      && !authorizer.requestResource.subresource('status').check('patch').allowed())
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
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: baremetalhosts.metalshard.io
  labels:
    app.kubernetes.io/name: metalshard
spec:
  policyName: baremetalhosts.metalshard.io
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bmceventsubscriptions.metalshard.io
  labels:
    app.kubernetes.io/name: metalshard
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - metal3.io
      apiVersions:
      - v1alpha1
      resources:
      - bmceventsubscriptions
      operations:
      - CREATE
      scope: '*'
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
  matchConditions:
  - name: has-something-to-check
    expression: object.?spec.?httpHeadersRef.hasValue()
  validations:
  - expression: object.spec.httpHeadersRef.?namespace.orValue('') == request.namespace || oldObject != null && object.spec.httpHeadersRef.?namespace.orValue('')
      == oldObject.spec.httpHeadersRef.?namespace.orValue('')
    message: httpHeadersRef must name the subscription's own namespace
    reason: Invalid
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bmceventsubscriptions.metalshard.io
  labels:
    app.kubernetes.io/name: metalshard
spec:
  policyName: bmceventsubscriptions.metalshard.io
  validationActions:
  - Deny
