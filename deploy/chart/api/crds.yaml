# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: baremetalhosts.metal3.io
  labels:
    app.kubernetes.io/name: metalshard
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: metal3.io
  names:
    kind: BareMetalHost
    listKind: BareMetalHostList
    plural: baremetalhosts
    singular: baremetalhost
    shortNames:
    - bmh
    - bmhost
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Status
      jsonPath: .status.operationalStatus
      description: How the host is faring
      type: string
      priority: 1
    - name: State
      jsonPath: .status.provisioning.state
      description: Where it is in its lifecycle
      type: string
    - name: Consumer
      jsonPath: .spec.consumerRef.name
      description: What is using it
      type: string
    - name: BMC
      jsonPath: .spec.bmc.address
      description: Where its BMC is
      type: string
      priority: 1
    - name: Online
      jsonPath: .spec.online
      description: Whether it should be on
      type: string
    - name: Error
      jsonPath: .status.errorType
      description: Which kind of work is failing
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      description: Time since creation
      type: date
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: A physical server, managed through its BMC.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What the machine should be doing.
            type: object
            properties:
              online:
                description: Whether the machine should be on. Enforced while it is available or deployed. Provisioning waits
                  for true.
                type: boolean
              bmc:
                description: How to reach the machine's management controller. Without it the host is unmanaged.
                type: object
                properties:
                  address:
                    description: DRIVER[+http]://HOST[:PORT][/SYSTEM], such as redfish-virtualmedia://10.0.0.5/redfish/v1/Systems/1.
                      Leave the path out if the BMC has one system. It can be changed only while the host is registering or
                      detached. ipmi:// and libvirt:// are not supported yet.
                    type: string
                  credentialsName:
                    description: Secret in this namespace with the keys `username`, `password` and, to trust a private CA,
                      `ca.crt`.
                    type: string
                  disableCertificateVerification:
                    description: Accept any certificate, which lets whoever can intercept the connection read the password.
                    type: boolean
                required:
                - address
                - credentialsName
                x-kubernetes-validations:
                - rule: oldSelf.hasValue() && self.address == oldSelf.value().address || self.address.find('^[A-Za-z][A-Za-z0-9+.-]*:').lowerAscii()
                    in ['', 'redfish:', 'redfish+http:', 'redfish+https:', 'ilo5-redfish:', 'ilo5-redfish+http:', 'ilo5-redfish+https:',
                    'idrac-redfish:', 'idrac-redfish+http:', 'idrac-redfish+https:', 'redfish-virtualmedia:', 'redfish-virtualmedia+http:',
                    'redfish-virtualmedia+https:', 'ilo5-virtualmedia:', 'ilo5-virtualmedia+http:', 'ilo5-virtualmedia+https:',
                    'idrac-virtualmedia:', 'idrac-virtualmedia+http:', 'idrac-virtualmedia+https:', 'redfish-uefihttp:', 'redfish-uefihttp+http:',
                    'redfish-uefihttp+https:', 'ipmi:', 'libvirt:']
                  optionalOldSelf: true
                  message: Unknown BMC type
                  messageExpression: '''Unknown BMC type'' + (self.address.matches(''[@?]'') ? '''' : " ''" + self.address.find(''^[A-Za-z][A-Za-z0-9+.-]*:'').lowerAscii().find(''[^:]*'')
                    + "'' for address " + self.address)'
                - rule: oldSelf.hasValue() && self.address == oldSelf.value().address || self.address.find('^[^/?#]*(//[^/?#]*)?').matches(r'(?i)(^|^\pL[^:]*:(//)?|@)(([a-z\d]([a-z\d-]{0,61}[a-z\d])?(\.\b|\b))+|\[.*])?(:\d*)?$')
                  optionalOldSelf: true
                  message: BMC address hostname/IP is invalid
                  messageExpression: '''BMC address hostname/IP : ['' + (self.address.matches(''[@?]'') ? '''' : self.address.find(''^[^/?#]*(//[^/?#]*)?'').find(''[^/]*$'').find(r''^\[.*]|^[^:]*''))
                    + ''] is invalid'''
                - rule: oldSelf.hasValue() && self.address == oldSelf.value().address || self.address.find('^[^/?#]*(//[^/?#]*)?').find(r'\[[^@]*$').matches(r'(?i)^$|^\[(([\da-f]{1,4}:){6,7}|(([\da-f]{1,4}:)+|:):([\da-f]{1,4}:)*)[\da-f.]*]')
                  optionalOldSelf: true
                  message: 'BMC address hostname/IP is invalid: brackets must hold an IPv6 address with no zone'
              bootMACAddress:
                description: MAC address of the NIC that the machine boots from, not the BMC's. It cannot be changed once
                  set. Required unless the driver uses virtual media and inspection is enabled.
                type: string
                pattern: '[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}'
              bootMode:
                description: How the machine boots, UEFI if unset. UEFISecureBoot turns Secure Boot on for the deployed image.
                type: string
                enum:
                - UEFI
                - UEFISecureBoot
                - legacy
              architecture:
                description: Instruction set, such as x86_64 or aarch64. Inspection fills it in if it is empty.
                type: string
              inspectionMode:
                description: 'How the inventory is taken: fast asks the BMC and boots nothing, agent boots the agent. Unset
                  means agent if the operator has an agent image, else fast.'
                type: string
                enum:
                - disabled
                - agent
                - fast
              automatedCleaningMode:
                description: With metadata, the agent wipes the partition tables of ALL disks before and after a deployment.
                  That needs an agent image. With disabled, disks keep their data.
                type: string
                enum:
                - metadata
                - disabled
                default: metadata
              image:
                description: What to deploy. Setting it provisions an available host, and removing it deprovisions the host.
                type: object
                properties:
                  url:
                    description: Where the image is served. Changing it reinstalls the host. oci:// is not supported yet.
                    type: string
                  checksum:
                    description: A hex digest, or the URL of a file of digests. Required unless the format is live-iso.
                    type: string
                  checksumType:
                    description: The digest's algorithm. Unset or auto, it is told from the digest's length.
                    type: string
                    enum:
                    - md5
                    - sha256
                    - sha512
                    - auto
                  format:
                    description: The image's format. A live-iso is booted as it is, and nothing is written to disk.
                    type: string
                    enum:
                    - raw
                    - qcow2
                    - vdi
                    - vmdk
                    - live-iso
                  ociAuthSecretName:
                    description: Secret with the registry login for an oci:// image.
                    type: string
                required:
                - url
                x-kubernetes-validations:
                - rule: 'oldSelf.hasValue() && (has(self.url) ? self.url : '''') == oldSelf.?url.orValue('''') || isURL(self.url)'
                  optionalOldSelf: true
                  message: image URL is invalid
                  messageExpression: '''image URL '' + (self.url.matches(''[@?]'') ? '''' : self.url) + '' is invalid'''
                - rule: 'oldSelf.hasValue() && (has(self.url) ? self.url : '''') == oldSelf.?url.orValue('''') && (has(self.checksum)
                    ? self.checksum : '''') == oldSelf.?checksum.orValue('''') && (has(self.format) ? self.format : '''')
                    == oldSelf.?format.orValue('''') || (has(self.checksum) ? self.checksum : '''') != '''' || (has(self.format)
                    ? self.format : '''') == ''live-iso'' || self.url.startsWith(''oci://'')'
                  optionalOldSelf: true
                  message: checksum is required for normal images
              customDeploy:
                description: Provision with a step of your own agent image.
                type: object
                properties:
                  method:
                    description: The agent's deploy step to run in place of writing an image.
                    type: string
                required:
                - method
              rootDeviceHints:
                description: 'Picks the disk for the image: the first that meets every hint. Unset, the hardware profile picks.'
                type: object
                properties:
                  deviceName:
                    description: 'The disk''s path: /dev/NAME or /dev/disk/by-path/NAME.'
                    type: string
                  hctl:
                    description: Its SCSI address, such as 0:0:0:0.
                    type: string
                  model:
                    description: Any part of its model.
                    type: string
                  vendor:
                    description: Any part of its vendor's name.
                    type: string
                  serialNumber:
                    description: Its whole serial number.
                    type: string
                  minSizeGigabytes:
                    description: Its least size, in GiB.
                    type: integer
                    minimum: 0
                  wwn:
                    description: Its World Wide Name.
                    type: string
                  wwnWithExtension:
                    description: Its World Wide Name followed by the vendor's extension.
                    type: string
                  wwnVendorExtension:
                    description: That extension alone.
                    type: string
                  rotational:
                    description: True for a spinning disk, false for a solid-state one.
                    type: boolean
                x-kubernetes-validations:
                - rule: 'oldSelf.hasValue() && (has(self.deviceName) ? self.deviceName : '''') == oldSelf.?deviceName.orValue('''')
                    || (has(self.deviceName) ? self.deviceName : '''').matches(''^(/dev/(disk/by-path/)?[^/]*)?$'')'
                  optionalOldSelf: true
                  message: device name of root device hint must be a path in /dev/ or /dev/disk/by-path/
              userData:
                description: Secret whose `userData` or `value` key becomes the config drive's user_data.
                type: object
                properties:
                  name:
                    description: Name of the Secret.
                    type: string
                  namespace:
                    description: Namespace of the Secret. It cannot differ from this object's.
                    type: string
                x-kubernetes-map-type: atomic
              networkData:
                description: Secret whose `networkData` or `value` key becomes the config drive's network_data.json.
                type: object
                properties:
                  name:
                    description: Name of the Secret.
                    type: string
                  namespace:
                    description: Namespace of the Secret. It cannot differ from this object's.
                    type: string
                x-kubernetes-map-type: atomic
              metaData:
                description: Secret whose `metaData` or `value` key is laid over the config drive's meta_data.json.
                type: object
                properties:
                  name:
                    description: Name of the Secret.
                    type: string
                  namespace:
                    description: Namespace of the Secret. It cannot differ from this object's.
                    type: string
                x-kubernetes-map-type: atomic
              preprovisioningNetworkDataName:
                description: Secret with the agent's network configuration. The config drive gets it too, unless `networkData`
                  is set.
                type: string
              raid:
                description: Hardware or software RAID to build before the host becomes available. Rebuilding destroys the
                  data.
                type: object
                properties:
                  hardwareRAIDVolumes:
                    description: Volumes of the RAID controller. Unset keeps what is there, while an empty list DELETES every
                      volume.
                    type: array
                    items:
                      type: object
                      properties:
                        level:
                          description: RAID level.
                          type: string
                          enum:
                          - '0'
                          - '1'
                          - 1+0
                          - '2'
                          - '5'
                          - 5+0
                          - '6'
                          - 6+0
                        name:
                          description: A name that no other volume of the host has.
                          type: string
                          maxLength: 64
                        sizeGibibytes:
                          description: Size in GiB. Unset or 0 takes all the space.
                          type: integer
                          minimum: 0
                        rotational:
                          description: True to use only spinning disks, false to use only solid-state ones.
                          type: boolean
                        numberOfPhysicalDisks:
                          description: How many disks to use. Unset, the fewest that the level allows.
                          type: integer
                          minimum: 1
                        controller:
                          description: The RAID controller, as the BMC names it.
                          type: string
                        physicalDisks:
                          description: The disks to use, as the BMC names them. Needs `controller`.
                          type: array
                          items:
                            type: string
                      required:
                      - level
                    nullable: true
                  softwareRAIDVolumes:
                    description: Software RAID, which the agent builds. When set, even to an empty list, hardware volumes
                      are ignored.
                    type: array
                    items:
                      type: object
                      properties:
                        level:
                          description: RAID level. The first volume's must be 1.
                          type: string
                          enum:
                          - '0'
                          - '1'
                          - 1+0
                        sizeGibibytes:
                          description: Size in GiB. Unset or 0 takes all the space.
                          type: integer
                          minimum: 0
                        physicalDisks:
                          description: One set of hints for each disk to use.
                          type: array
                          items:
                            type: object
                            properties:
                              deviceName:
                                description: 'The disk''s path: /dev/NAME or /dev/disk/by-path/NAME.'
                                type: string
                              hctl:
                                description: Its SCSI address, such as 0:0:0:0.
                                type: string
                              model:
                                description: Any part of its model.
                                type: string
                              vendor:
                                description: Any part of its vendor's name.
                                type: string
                              serialNumber:
                                description: Its whole serial number.
                                type: string
                              minSizeGigabytes:
                                description: Its least size, in GiB.
                                type: integer
                                minimum: 0
                              wwn:
                                description: Its World Wide Name.
                                type: string
                              wwnWithExtension:
                                description: Its World Wide Name followed by the vendor's extension.
                                type: string
                              wwnVendorExtension:
                                description: That extension alone.
                                type: string
                              rotational:
                                description: True for a spinning disk, false for a solid-state one.
                                type: boolean
                          minItems: 2
                      required:
                      - level
                    maxItems: 2
                    nullable: true
                x-kubernetes-validations:
                - rule: oldSelf.hasValue() && self == oldSelf.value() || size(self.?hardwareRAIDVolumes.orValue([])) == 0
                    || size(self.?softwareRAIDVolumes.orValue([])) == 0
                  optionalOldSelf: true
                  message: hardwareRAIDVolumes and softwareRAIDVolumes can not be set at the same time
                - rule: oldSelf.hasValue() && self == oldSelf.value() || !has(self.hardwareRAIDVolumes) || self.hardwareRAIDVolumes.all(v,
                    size(v.?physicalDisks.orValue([])) == 0 || has(v.controller) && v.controller != '')
                  optionalOldSelf: true
                  message: '''physicalDisks'' specified without ''controller'' in a hardware RAID volume'
                - rule: oldSelf.hasValue() && self == oldSelf.value() || !has(self.hardwareRAIDVolumes) || self.hardwareRAIDVolumes.all(v,
                    size(v.?physicalDisks.orValue([])) == 0 || !has(v.numberOfPhysicalDisks) || v.numberOfPhysicalDisks ==
                    size(v.?physicalDisks.orValue([])))
                  optionalOldSelf: true
                  message: the 'numberOfPhysicalDisks' and number of 'physicalDisks' is not same for volume
              firmware:
                description: Common BIOS switches, mapped onto the vendor's attributes. HostFirmwareSettings reaches all the
                  others.
                type: object
                properties:
                  virtualizationEnabled:
                    description: Turn the processor's virtualisation extensions on or off.
                    type: boolean
                  simultaneousMultithreadingEnabled:
                    description: Turn simultaneous multithreading (Hyper-Threading) on or off.
                    type: boolean
                  sriovEnabled:
                    description: Turn SR-IOV on or off.
                    type: boolean
              externallyProvisioned:
                description: Something else installed the machine, so manage only its power. It can be set on a new or available
                  host, and cleared on one that has an `image` or `customDeploy`. Clearing it wipes no disk.
                type: boolean
              disablePowerOff:
                description: 'Never switch the machine off: restart it instead. Needs `online: true`.'
                type: boolean
              hardwareProfile:
                description: Deprecated source of root device hints. The default picks /dev/sda, and "empty" gives no hints.
                type: string
              consumerRef:
                description: 'What is using the host, such as a Metal3Machine. For clients: it changes nothing on the machine.'
                type: object
                properties:
                  apiVersion:
                    description: Group and version of the object.
                    type: string
                  kind:
                    description: Kind of the object.
                    type: string
                  namespace:
                    description: Namespace of the object.
                    type: string
                  name:
                    description: Name of the object.
                    type: string
                  uid:
                    description: UID of the object.
                    type: string
                  resourceVersion:
                    description: The version that is meant, if one is.
                    type: string
                  fieldPath:
                    description: The part of the object that is meant, if not all of it.
                    type: string
                x-kubernetes-map-type: atomic
              description:
                description: Your own notes.
                type: string
              taints:
                description: 'Taints for the host''s Node. For clients: the operator does not apply them.'
                type: array
                items:
                  type: object
                  properties:
                    key:
                      description: The taint's key.
                      type: string
                    value:
                      description: The taint's value.
                      type: string
                    effect:
                      description: NoSchedule, PreferNoSchedule or NoExecute.
                      type: string
                    timeAdded:
                      description: When the taint was added.
                      type: string
                      format: date-time
                  required:
                  - key
                  - effect
            required:
            - online
            x-kubernetes-validations:
            - rule: 'has(self.bootMACAddress) || oldSelf.hasValue() && (has(self.bmc) && has(self.bmc.address) ? self.bmc.address
                : '''') == oldSelf.?bmc.?address.orValue('''') && (has(self.bootMACAddress) ? self.bootMACAddress : '''')
                == oldSelf.?bootMACAddress.orValue('''') && (has(self.inspectionMode) ? self.inspectionMode : '''') == oldSelf.?inspectionMode.orValue('''')
                || (has(self.bmc) && has(self.bmc.address) ? self.bmc.address : '''') == '''' || !(self.bmc.address.find(''^[A-Za-z][A-Za-z0-9+.-]*:'').lowerAscii().find(''^[^+:]*'')
                in ((has(self.inspectionMode) ? self.inspectionMode : '''') == ''disabled'' ? ['''', ''redfish'', ''ilo5-redfish'',
                ''idrac-redfish'', ''redfish-virtualmedia'', ''ilo5-virtualmedia'', ''idrac-virtualmedia'', ''redfish-uefihttp'',
                ''ipmi'', ''libvirt''] : [''redfish'', ''ilo5-redfish'', ''idrac-redfish'', ''redfish-uefihttp'', ''libvirt'']))'
              optionalOldSelf: true
              message: BMC driver requires a BootMACAddress value
              messageExpression: '''BMC driver '' + (self.bmc.address.find(''^[A-Za-z][A-Za-z0-9+.-]*:'').lowerAscii().find(''^[^+:]*'')
                == '''' ? ''ipmi'' : self.bmc.address.find(''^[A-Za-z][A-Za-z0-9+.-]*:'').lowerAscii().find(''^[^+:]*''))
                + '' requires a BootMACAddress value'''
            - rule: '(has(self.bootMode) ? self.bootMode : '''') != ''UEFISecureBoot'' || oldSelf.hasValue() && (has(self.bmc)
                && has(self.bmc.address) ? self.bmc.address : '''') == oldSelf.?bmc.?address.orValue('''') && (has(self.bootMode)
                ? self.bootMode : '''') == oldSelf.?bootMode.orValue('''') || (has(self.bmc) && has(self.bmc.address) ? self.bmc.address
                : '''') == '''' || !(self.bmc.address.find(''^[A-Za-z][A-Za-z0-9+.-]*:'').lowerAscii().find(''^[^+:]*'') in
                (['''', ''ipmi'', ''libvirt'']))'
              optionalOldSelf: true
              message: BMC driver does not support secure boot
              messageExpression: '''BMC driver '' + (self.bmc.address.find(''^[A-Za-z][A-Za-z0-9+.-]*:'').lowerAscii().find(''^[^+:]*'')
                == '''' ? ''ipmi'' : self.bmc.address.find(''^[A-Za-z][A-Za-z0-9+.-]*:'').lowerAscii().find(''^[^+:]*''))
                + '' does not support secure boot'''
            - rule: '!(size(self.?raid.?hardwareRAIDVolumes.orValue([])) > 0) || oldSelf.hasValue() && (has(self.bmc) && has(self.bmc.address)
                ? self.bmc.address : '''') == oldSelf.?bmc.?address.orValue('''') && (size(self.?raid.?hardwareRAIDVolumes.orValue([]))
                > 0) == (size(oldSelf.?raid.?hardwareRAIDVolumes.orValue([])) > 0) || (has(self.bmc) && has(self.bmc.address)
                ? self.bmc.address : '''') == '''' || !(self.bmc.address.find(''^[A-Za-z][A-Za-z0-9+.-]*:'').lowerAscii().find(''^[^+:]*'')
                in (['''', ''ipmi'', ''libvirt'']))'
              optionalOldSelf: true
              message: BMC driver does not support configuring RAID
              messageExpression: '''BMC driver '' + (self.bmc.address.find(''^[A-Za-z][A-Za-z0-9+.-]*:'').lowerAscii().find(''^[^+:]*'')
                == '''' ? ''ipmi'' : self.bmc.address.find(''^[A-Za-z][A-Za-z0-9+.-]*:'').lowerAscii().find(''^[^+:]*''))
                + '' does not support configuring RAID'''
            - rule: 'size(self.?bootMACAddress.orValue('''')) in [0, 17] || oldSelf.hasValue() && (has(self.bmc) && has(self.bmc.address)
                ? self.bmc.address : '''') == oldSelf.?bmc.?address.orValue('''') && (has(self.bootMACAddress) ? self.bootMACAddress
                : '''') == oldSelf.?bootMACAddress.orValue('''') || (has(self.bmc) && has(self.bmc.address) ? self.bmc.address
                : '''') == '''' || self.bootMACAddress.matches(''^(?i:([0-9a-f]{2}:){5}(([0-9a-f]{2}:){2}|([0-9a-f]{2}:){14})?[0-9a-f]{2})$'')'
              optionalOldSelf: true
              message: bootMACAddress is an invalid MAC address
            - rule: '!self.?disablePowerOff.orValue(false) || oldSelf.hasValue() && self.?online.orValue(false) == oldSelf.?online.orValue(false)
                && self.?disablePowerOff.orValue(false) == oldSelf.?disablePowerOff.orValue(false) || self.?online.orValue(false)'
              optionalOldSelf: true
              message: node can't simultaneously have online set to false and have power off disabled
          status:
            description: What the operator has seen and done.
            type: object
            properties:
              operationalStatus:
                description: How the host is faring, whatever its state.
                type: string
                enum:
                - ''
                - OK
                - discovered
                - error
                - delayed
                - detached
                - servicing
              errorType:
                description: Which kind of work is failing. It stays until a retry succeeds.
                type: string
                enum:
                - provisioned registration error
                - registration error
                - inspection error
                - preparation error
                - provisioning error
                - power management error
                - servicing error
              errorMessage:
                description: What went wrong, or empty.
                type: string
              errorCount:
                description: Failures since the last success.
                type: integer
                default: 0
              poweredOn:
                description: Whether the machine was on when its BMC last answered.
                type: boolean
              provisioning:
                description: The lifecycle state, and what has been put on the machine.
                type: object
                properties:
                  state:
                    description: Where the host is in its lifecycle, such as registering, available or provisioned.
                    type: string
                  ID:
                    description: Identifies the machine. Set at registration.
                    type: string
                  image:
                    description: The image that was deployed.
                    type: object
                    properties:
                      url:
                        description: Where the image is served. Changing it reinstalls the host. oci:// is not supported yet.
                        type: string
                      checksum:
                        description: A hex digest, or the URL of a file of digests. Required unless the format is live-iso.
                        type: string
                      checksumType:
                        description: The digest's algorithm. Unset or auto, it is told from the digest's length.
                        type: string
                        enum:
                        - md5
                        - sha256
                        - sha512
                        - auto
                      format:
                        description: The image's format. A live-iso is booted as it is, and nothing is written to disk.
                        type: string
                        enum:
                        - raw
                        - qcow2
                        - vdi
                        - vmdk
                        - live-iso
                      ociAuthSecretName:
                        description: Secret with the registry login for an oci:// image.
                        type: string
                    required:
                    - url
                  customDeploy:
                    description: The custom deploy step that was run.
                    type: object
                    properties:
                      method:
                        description: The agent's deploy step to run in place of writing an image.
                        type: string
                    required:
                    - method
                  rootDeviceHints:
                    description: The hints in force, from the spec or else the hardware profile.
                    type: object
                    properties:
                      deviceName:
                        description: 'The disk''s path: /dev/NAME or /dev/disk/by-path/NAME.'
                        type: string
                      hctl:
                        description: Its SCSI address, such as 0:0:0:0.
                        type: string
                      model:
                        description: Any part of its model.
                        type: string
                      vendor:
                        description: Any part of its vendor's name.
                        type: string
                      serialNumber:
                        description: Its whole serial number.
                        type: string
                      minSizeGigabytes:
                        description: Its least size, in GiB.
                        type: integer
                        minimum: 0
                      wwn:
                        description: Its World Wide Name.
                        type: string
                      wwnWithExtension:
                        description: Its World Wide Name followed by the vendor's extension.
                        type: string
                      wwnVendorExtension:
                        description: That extension alone.
                        type: string
                      rotational:
                        description: True for a spinning disk, false for a solid-state one.
                        type: boolean
                  bootMode:
                    description: The boot mode in force.
                    type: string
                    enum:
                    - UEFI
                    - UEFISecureBoot
                    - legacy
                  raid:
                    description: The RAID layout that was applied.
                    type: object
                    properties:
                      hardwareRAIDVolumes:
                        description: Volumes of the RAID controller. Unset keeps what is there, while an empty list DELETES
                          every volume.
                        type: array
                        items:
                          type: object
                          properties:
                            level:
                              description: RAID level.
                              type: string
                              enum:
                              - '0'
                              - '1'
                              - 1+0
                              - '2'
                              - '5'
                              - 5+0
                              - '6'
                              - 6+0
                            name:
                              description: A name that no other volume of the host has.
                              type: string
                              maxLength: 64
                            sizeGibibytes:
                              description: Size in GiB. Unset or 0 takes all the space.
                              type: integer
                              minimum: 0
                            rotational:
                              description: True to use only spinning disks, false to use only solid-state ones.
                              type: boolean
                            numberOfPhysicalDisks:
                              description: How many disks to use. Unset, the fewest that the level allows.
                              type: integer
                              minimum: 1
                            controller:
                              description: The RAID controller, as the BMC names it.
                              type: string
                            physicalDisks:
                              description: The disks to use, as the BMC names them. Needs `controller`.
                              type: array
                              items:
                                type: string
                          required:
                          - level
                        nullable: true
                      softwareRAIDVolumes:
                        description: Software RAID, which the agent builds. When set, even to an empty list, hardware volumes
                          are ignored.
                        type: array
                        items:
                          type: object
                          properties:
                            level:
                              description: RAID level. The first volume's must be 1.
                              type: string
                              enum:
                              - '0'
                              - '1'
                              - 1+0
                            sizeGibibytes:
                              description: Size in GiB. Unset or 0 takes all the space.
                              type: integer
                              minimum: 0
                            physicalDisks:
                              description: One set of hints for each disk to use.
                              type: array
                              items:
                                type: object
                                properties:
                                  deviceName:
                                    description: 'The disk''s path: /dev/NAME or /dev/disk/by-path/NAME.'
                                    type: string
                                  hctl:
                                    description: Its SCSI address, such as 0:0:0:0.
                                    type: string
                                  model:
                                    description: Any part of its model.
                                    type: string
                                  vendor:
                                    description: Any part of its vendor's name.
                                    type: string
                                  serialNumber:
                                    description: Its whole serial number.
                                    type: string
                                  minSizeGigabytes:
                                    description: Its least size, in GiB.
                                    type: integer
                                    minimum: 0
                                  wwn:
                                    description: Its World Wide Name.
                                    type: string
                                  wwnWithExtension:
                                    description: Its World Wide Name followed by the vendor's extension.
                                    type: string
                                  wwnVendorExtension:
                                    description: That extension alone.
                                    type: string
                                  rotational:
                                    description: True for a spinning disk, false for a solid-state one.
                                    type: boolean
                              minItems: 2
                          required:
                          - level
                        maxItems: 2
                        nullable: true
                  firmware:
                    description: The `spec.firmware` that was applied.
                    type: object
                    properties:
                      virtualizationEnabled:
                        description: Turn the processor's virtualisation extensions on or off.
                        type: boolean
                      simultaneousMultithreadingEnabled:
                        description: Turn simultaneous multithreading (Hyper-Threading) on or off.
                        type: boolean
                      sriovEnabled:
                        description: Turn SR-IOV on or off.
                        type: boolean
                required:
                - state
                - ID
              hardware:
                description: The inventory, inspected or supplied.
                type: object
                properties:
                  systemVendor:
                    description: Make, model and serial number.
                    type: object
                    properties:
                      manufacturer:
                        description: Who made the machine.
                        type: string
                      productName:
                        description: Its model.
                        type: string
                      serialNumber:
                        description: Its serial number.
                        type: string
                  firmware:
                    description: Firmware versions.
                    type: object
                    properties:
                      bios:
                        description: The BIOS or UEFI firmware.
                        type: object
                        properties:
                          date:
                            description: Release date.
                            type: string
                          vendor:
                            description: Who made it.
                            type: string
                          version:
                            description: The running version.
                            type: string
                  ramMebibytes:
                    description: Memory in MiB.
                    type: integer
                  nics:
                    description: Network interfaces. One with both an IPv4 and an IPv6 address is listed twice.
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: The OS's name for the interface after agent inspection, the BMC's after fast inspection.
                          type: string
                        model:
                          description: PCI vendor and product IDs, such as "0x8086 0x1572".
                          type: string
                        mac:
                          description: MAC address.
                          type: string
                          pattern: '[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}'
                        ip:
                          description: An address that the interface had during inspection.
                          type: string
                        speedGbps:
                          description: Link speed in Gbit/s, rounded down.
                          type: integer
                        vlans:
                          description: VLANs that the switch offers on the port.
                          type: array
                          items:
                            type: object
                            properties:
                              id:
                                description: The 802.1Q tag.
                                type: integer
                                minimum: 0
                                maximum: 4094
                                format: int32
                              name:
                                description: The switch's name for the VLAN.
                                type: string
                        vlanId:
                          description: The port's untagged VLAN.
                          type: integer
                          minimum: 0
                          maximum: 4094
                          format: int32
                        pxe:
                          description: Whether the machine can boot from this interface.
                          type: boolean
                        pciAddress:
                          description: Place on the PCI bus.
                          type: string
                        lldp:
                          description: What the switch announces about itself.
                          type: object
                          properties:
                            switchID:
                              description: The switch's chassis ID.
                              type: string
                            portID:
                              description: The port on the switch.
                              type: string
                            switchSystemName:
                              description: The switch's name.
                              type: string
                  storage:
                    description: Disks.
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: A Linux device path after agent inspection, the BMC's name for the disk after fast
                            inspection.
                          type: string
                        alternateNames:
                          description: Every Linux device path of the disk.
                          type: array
                          items:
                            type: string
                        rotational:
                          description: Whether the disk spins. `type` says more.
                          type: boolean
                        type:
                          description: The kind of disk.
                          type: string
                          enum:
                          - HDD
                          - SSD
                          - NVME
                        sizeBytes:
                          description: Capacity in bytes.
                          type: integer
                          format: int64
                        vendor:
                          description: Who made it.
                          type: string
                        model:
                          description: The maker's name for it.
                          type: string
                        serialNumber:
                          description: Serial number.
                          type: string
                        wwn:
                          description: World Wide Name.
                          type: string
                        wwnVendorExtension:
                          description: The vendor's extension of the World Wide Name.
                          type: string
                        wwnWithExtension:
                          description: World Wide Name followed by that extension.
                          type: string
                        hctl:
                          description: SCSI address, as host:channel:target:lun.
                          type: string
                  cpu:
                    description: Processors.
                    type: object
                    properties:
                      arch:
                        description: Instruction set, such as x86_64 or aarch64.
                        type: string
                      model:
                        description: The maker's name for the processor.
                        type: string
                      clockMegahertz:
                        description: Clock speed in MHz.
                        type: number
                        format: double
                      flags:
                        description: Feature flags, sorted. Only the agent sees them.
                        type: array
                        items:
                          type: string
                      count:
                        description: Logical processors, over all sockets.
                        type: integer
                  hostname:
                    description: The name that the machine had during agent inspection.
                    type: string
              hardwareProfile:
                description: The hardware profile chosen at registration. Deprecated.
                type: string
              goodCredentials:
                description: The credentials that the BMC last accepted.
                type: object
                properties:
                  credentials:
                    description: The BMC Secret.
                    type: object
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: Namespace of the Secret. It cannot differ from this object's.
                        type: string
                    x-kubernetes-map-type: atomic
                  credentialsVersion:
                    description: Its resourceVersion at the time.
                    type: string
              triedCredentials:
                description: The credentials that were last offered to the BMC.
                type: object
                properties:
                  credentials:
                    description: The BMC Secret.
                    type: object
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: Namespace of the Secret. It cannot differ from this object's.
                        type: string
                    x-kubernetes-map-type: atomic
                  credentialsVersion:
                    description: Its resourceVersion at the time.
                    type: string
              operationHistory:
                description: When each long operation last ran.
                type: object
                properties:
                  register:
                    description: The last registration.
                    type: object
                    properties:
                      start:
                        description: When it began.
                        type: string
                        format: date-time
                        nullable: true
                      end:
                        description: When it ended. Unset while it runs.
                        type: string
                        format: date-time
                        nullable: true
                  inspect:
                    description: The last inspection.
                    type: object
                    properties:
                      start:
                        description: When it began.
                        type: string
                        format: date-time
                        nullable: true
                      end:
                        description: When it ended. Unset while it runs.
                        type: string
                        format: date-time
                        nullable: true
                  provision:
                    description: The last provisioning.
                    type: object
                    properties:
                      start:
                        description: When it began.
                        type: string
                        format: date-time
                        nullable: true
                      end:
                        description: When it ended. Unset while it runs.
                        type: string
                        format: date-time
                        nullable: true
                  deprovision:
                    description: The last deprovisioning.
                    type: object
                    properties:
                      start:
                        description: When it began.
                        type: string
                        format: date-time
                        nullable: true
                      end:
                        description: When it ended. Unset while it runs.
                        type: string
                        format: date-time
                        nullable: true
              conditions:
                description: Manageable, AvailableForProvisioning, Provisioned, Ready, Progressing and Healthy.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, as one CamelCase word for programs.
                      type: string
                      minLength: 1
                      maxLength: 1024
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                    message:
                      description: Why, for people. May be empty.
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The `metadata.generation` that was judged.
                      type: integer
                      minimum: 0
                      format: int64
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                maxItems: 32
              lastUpdated:
                description: When the status last changed. It is not a heartbeat.
                type: string
                format: date-time
            required:
            - operationalStatus
            - errorMessage
            - errorCount
            - poweredOn
            - provisioning
        x-kubernetes-validations:
        - rule: oldSelf.hasValue() || !self.metadata.name.matches('^([0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$')
          optionalOldSelf: true
          message: BareMetalHost resource name cannot be a UUID
        - rule: self.?spec.?bmc.?address.orValue('') in [oldSelf.?spec.?bmc.?address.orValue('')] || oldSelf.?spec.?bmc.?address.orValue('')
            == '' || oldSelf.?status.?provisioning.?state.orValue('') == 'registering' || oldSelf.?status.?operationalStatus.orValue('')
            == 'detached'
          message: BMC address can not be changed if the BMH is not in the Registering state, or if the BMH is not detached
        - rule: 'self.?spec.?bootMACAddress.orValue('''') in [oldSelf.?spec.?bootMACAddress.orValue('''')] || oldSelf.?spec.?bootMACAddress.orValue('''')
            == '''' || (has(self.spec) && has(self.spec.bootMACAddress) ? self.spec.bootMACAddress : '''').lowerAscii() ==
            oldSelf.spec.bootMACAddress.lowerAscii()'
          message: bootMACAddress can not be changed once it is set
        - rule: '!oldSelf.?spec.?externallyProvisioned.orValue(false) || self.?spec.?externallyProvisioned.orValue(false)
            || (has(self.spec) && has(self.spec.image) && has(self.spec.image.url) ? self.spec.image.url : '''') != '''' ||
            (has(self.spec) && has(self.spec.customDeploy) && has(self.spec.customDeploy.method) ? self.spec.customDeploy.method
            : '''') != '''''
          message: externallyProvisioned can not be changed from true to false on a host with no image or customDeploy
        - rule: '!self.?spec.?externallyProvisioned.orValue(false) || oldSelf.?spec.?externallyProvisioned.orValue(false)
            || oldSelf.?status.?provisioning.?state.orValue('''') == ''available'''
          message: externallyProvisioned can only be enabled when in Available state
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bmceventsubscriptions.metal3.io
  labels:
    app.kubernetes.io/name: metalshard
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: metal3.io
  names:
    kind: BMCEventSubscription
    listKind: BMCEventSubscriptionList
    plural: bmceventsubscriptions
    singular: bmceventsubscription
    shortNames:
    - bes
    - bmcevent
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Error
      jsonPath: .status.error
      description: What went wrong
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      description: Time since creation
      type: date
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Has a host's BMC send its alerts to a URL.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The subscription. To change it, delete this object and make another.
            type: object
            properties:
              hostName:
                description: The host, in this namespace, whose BMC sends the alerts.
                type: string
              destination:
                description: The URL that the BMC posts them to. It needs a path, if only a slash.
                type: string
              context:
                description: Text that the BMC repeats in each alert.
                type: string
              httpHeadersRef:
                description: Secret whose keys and values the BMC sends as HTTP headers. Its namespace must be spelled out.
                type: object
                properties:
                  name:
                    description: Name of the Secret.
                    type: string
                  namespace:
                    description: Namespace of the Secret. It cannot differ from this object's.
                    type: string
                x-kubernetes-map-type: atomic
          status:
            description: Whether the BMC has it.
            type: object
            properties:
              subscriptionID:
                description: The BMC's ID for the subscription.
                type: string
              error:
                description: What went wrong, or empty.
                type: string
        x-kubernetes-validations:
        - rule: 'oldSelf.hasValue() || (has(self.spec) && has(self.spec.hostName) ? self.spec.hostName : '''') != '''''
          optionalOldSelf: true
          message: hostName cannot be empty
        - rule: 'oldSelf.hasValue() || (has(self.spec) && has(self.spec.destination) ? self.spec.destination : '''') != '''''
          optionalOldSelf: true
          message: destination cannot be empty
        - rule: 'oldSelf.hasValue() || (has(self.spec) && has(self.spec.destination) ? self.spec.destination : '''') == ''''
            || isURL(self.spec.destination)'
          optionalOldSelf: true
          message: destination is an invalid URL
        - rule: 'oldSelf.hasValue() || !isURL((has(self.spec) && has(self.spec.destination) ? self.spec.destination : ''''))
            || size(url(self.spec.destination).getEscapedPath()) > 0'
          optionalOldSelf: true
          message: hostname-only destination must have a trailing slash
        - rule: '(has(self.spec) && has(self.spec.hostName) ? self.spec.hostName : '''') == oldSelf.?spec.?hostName.orValue('''')
            && (has(self.spec) && has(self.spec.destination) ? self.spec.destination : '''') == oldSelf.?spec.?destination.orValue('''')
            && (has(self.spec) && has(self.spec.context) ? self.spec.context : '''') == oldSelf.?spec.?context.orValue('''')
            && (has(self.spec) && has(self.spec.httpHeadersRef) && has(self.spec.httpHeadersRef.name) ? self.spec.httpHeadersRef.name
            : '''') == oldSelf.?spec.?httpHeadersRef.?name.orValue('''') && (has(self.spec) && has(self.spec.httpHeadersRef)
            && has(self.spec.httpHeadersRef.__namespace__) ? self.spec.httpHeadersRef.__namespace__ : '''') == oldSelf.?spec.?httpHeadersRef.?__namespace__.orValue('''')'
          message: subscriptions cannot be updated, please recreate it
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dataimages.metal3.io
  labels:
    app.kubernetes.io/name: metalshard
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: metal3.io
  names:
    kind: DataImage
    listKind: DataImageList
    plural: dataimages
    singular: dataimage
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: An ISO that the deployed host of the same name gets as a virtual CD at its next reboot.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The image to attach.
            type: object
            properties:
              url:
                description: Where the BMC can fetch the ISO.
                type: string
            required:
            - url
          status:
            description: What is attached.
            type: object
            properties:
              attachedImage:
                description: The image in the virtual drive.
                type: object
                properties:
                  url:
                    description: Its URL, or empty.
                    type: string
                required:
                - url
              error:
                description: Why the image could not be attached or removed.
                type: object
                properties:
                  count:
                    description: Failures since the last success.
                    type: integer
                  message:
                    description: What went wrong, or empty.
                    type: string
                required:
                - count
                - message
              lastReconciled:
                description: When the drive was last acted on.
                type: string
                format: date-time
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: firmwareschemas.metal3.io
  labels:
    app.kubernetes.io/name: metalshard
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: metal3.io
  names:
    kind: FirmwareSchema
    listKind: FirmwareSchemaList
    plural: firmwareschemas
    singular: firmwareschema
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: The BIOS settings that a model of machine has. Like machines in a namespace share one.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The settings and their limits.
            type: object
            properties:
              schema:
                description: The limits of each BIOS setting, by name.
                type: object
                additionalProperties:
                  type: object
                  properties:
                    attribute_type:
                      description: The type of the value. Unset, any value passes.
                      type: string
                      enum:
                      - Enumeration
                      - String
                      - Integer
                      - Boolean
                      - Password
                    allowable_values:
                      description: The choices of an Enumeration.
                      type: array
                      items:
                        type: string
                    lower_bound:
                      description: The least value of an Integer.
                      type: integer
                    upper_bound:
                      description: The greatest value of an Integer.
                      type: integer
                    min_length:
                      description: The least length of a String.
                      type: integer
                    max_length:
                      description: The greatest length of a String.
                      type: integer
                    read_only:
                      description: Whether the BIOS refuses changes to it.
                      type: boolean
                    unique:
                      description: Whether the value belongs to one machine, as a serial number does.
                      type: boolean
              hardwareVendor:
                description: Maker of the first machine that reported this schema.
                type: string
              hardwareModel:
                description: Model of that machine.
                type: string
            required:
            - schema
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hardwaredata.metal3.io
  labels:
    app.kubernetes.io/name: metalshard
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: metal3.io
  names:
    kind: HardwareData
    listKind: HardwareDataList
    plural: hardwaredata
    singular: hardwaredata
    shortNames:
    - hd
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Age
      jsonPath: .metadata.creationTimestamp
      description: Time since creation
      type: date
    schema:
      openAPIV3Schema:
        description: The inventory of the host of the same name. Inspection writes it, or you can supply it beforehand.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What the machine is made of.
            type: object
            properties:
              hardware:
                description: The inventory, in the shape of a host's `status.hardware`.
                type: object
                properties:
                  systemVendor:
                    description: Make, model and serial number.
                    type: object
                    properties:
                      manufacturer:
                        description: Who made the machine.
                        type: string
                      productName:
                        description: Its model.
                        type: string
                      serialNumber:
                        description: Its serial number.
                        type: string
                  firmware:
                    description: Firmware versions.
                    type: object
                    properties:
                      bios:
                        description: The BIOS or UEFI firmware.
                        type: object
                        properties:
                          date:
                            description: Release date.
                            type: string
                          vendor:
                            description: Who made it.
                            type: string
                          version:
                            description: The running version.
                            type: string
                  ramMebibytes:
                    description: Memory in MiB.
                    type: integer
                  nics:
                    description: Network interfaces. One with both an IPv4 and an IPv6 address is listed twice.
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: The OS's name for the interface after agent inspection, the BMC's after fast inspection.
                          type: string
                        model:
                          description: PCI vendor and product IDs, such as "0x8086 0x1572".
                          type: string
                        mac:
                          description: MAC address.
                          type: string
                          pattern: '[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}'
                        ip:
                          description: An address that the interface had during inspection.
                          type: string
                        speedGbps:
                          description: Link speed in Gbit/s, rounded down.
                          type: integer
                        vlans:
                          description: VLANs that the switch offers on the port.
                          type: array
                          items:
                            type: object
                            properties:
                              id:
                                description: The 802.1Q tag.
                                type: integer
                                minimum: 0
                                maximum: 4094
                                format: int32
                              name:
                                description: The switch's name for the VLAN.
                                type: string
                        vlanId:
                          description: The port's untagged VLAN.
                          type: integer
                          minimum: 0
                          maximum: 4094
                          format: int32
                        pxe:
                          description: Whether the machine can boot from this interface.
                          type: boolean
                        pciAddress:
                          description: Place on the PCI bus.
                          type: string
                        lldp:
                          description: What the switch announces about itself.
                          type: object
                          properties:
                            switchID:
                              description: The switch's chassis ID.
                              type: string
                            portID:
                              description: The port on the switch.
                              type: string
                            switchSystemName:
                              description: The switch's name.
                              type: string
                  storage:
                    description: Disks.
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: A Linux device path after agent inspection, the BMC's name for the disk after fast
                            inspection.
                          type: string
                        alternateNames:
                          description: Every Linux device path of the disk.
                          type: array
                          items:
                            type: string
                        rotational:
                          description: Whether the disk spins. `type` says more.
                          type: boolean
                        type:
                          description: The kind of disk.
                          type: string
                          enum:
                          - HDD
                          - SSD
                          - NVME
                        sizeBytes:
                          description: Capacity in bytes.
                          type: integer
                          format: int64
                        vendor:
                          description: Who made it.
                          type: string
                        model:
                          description: The maker's name for it.
                          type: string
                        serialNumber:
                          description: Serial number.
                          type: string
                        wwn:
                          description: World Wide Name.
                          type: string
                        wwnVendorExtension:
                          description: The vendor's extension of the World Wide Name.
                          type: string
                        wwnWithExtension:
                          description: World Wide Name followed by that extension.
                          type: string
                        hctl:
                          description: SCSI address, as host:channel:target:lun.
                          type: string
                  cpu:
                    description: Processors.
                    type: object
                    properties:
                      arch:
                        description: Instruction set, such as x86_64 or aarch64.
                        type: string
                      model:
                        description: The maker's name for the processor.
                        type: string
                      clockMegahertz:
                        description: Clock speed in MHz.
                        type: number
                        format: double
                      flags:
                        description: Feature flags, sorted. Only the agent sees them.
                        type: array
                        items:
                          type: string
                      count:
                        description: Logical processors, over all sockets.
                        type: integer
                  hostname:
                    description: The name that the machine had during agent inspection.
                    type: string
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostfirmwarecomponents.metal3.io
  labels:
    app.kubernetes.io/name: metalshard
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: metal3.io
  names:
    kind: HostFirmwareComponents
    listKind: HostFirmwareComponentsList
    plural: hostfirmwarecomponents
    singular: hostfirmwarecomponents
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: The firmware of the host of the same name.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The firmware to flash.
            type: object
            properties:
              updates:
                description: The firmware wanted. An entry is flashed when its URL differs from the one in the status.
                type: array
                items:
                  type: object
                  properties:
                    component:
                      description: 'What to flash: bios, bmc or nic:ID.'
                      type: string
                    url:
                      description: Where the BMC can fetch the firmware.
                      type: string
                  required:
                  - component
                  - url
            required:
            - updates
          status:
            description: The firmware that the BMC reports.
            type: object
            properties:
              updates:
                description: The updates that have succeeded.
                type: array
                items:
                  type: object
                  properties:
                    component:
                      description: 'What to flash: bios, bmc or nic:ID.'
                      type: string
                    url:
                      description: Where the BMC can fetch the firmware.
                      type: string
                  required:
                  - component
                  - url
              components:
                description: The versions of each component.
                type: array
                items:
                  type: object
                  properties:
                    component:
                      description: bios, bmc or nic:ID.
                      type: string
                    initialVersion:
                      description: The version first seen.
                      type: string
                    currentVersion:
                      description: The version running now.
                      type: string
                    lastVersionFlashed:
                      description: The version that the last update installed.
                      type: string
                    updatedAt:
                      description: When that was.
                      type: string
                      format: date-time
                  required:
                  - component
                  - initialVersion
              conditions:
                description: ChangeDetected and Valid.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, as one CamelCase word for programs.
                      type: string
                      minLength: 1
                      maxLength: 1024
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                    message:
                      description: Why, for people. May be empty.
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The `metadata.generation` that was judged.
                      type: integer
                      minimum: 0
                      format: int64
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              lastUpdated:
                description: When the status last changed.
                type: string
                format: date-time
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostfirmwaresettings.metal3.io
  labels:
    app.kubernetes.io/name: metalshard
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: metal3.io
  names:
    kind: HostFirmwareSettings
    listKind: HostFirmwareSettingsList
    plural: hostfirmwaresettings
    singular: hostfirmwaresettings
    shortNames:
    - hfs
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: The BIOS settings of the host of the same name.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The settings to change.
            type: object
            properties:
              settings:
                description: The values wanted, by name. Removing a name does not restore its old value.
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
            required:
            - settings
          status:
            description: The settings that the BMC reports.
            type: object
            properties:
              settings:
                description: The values in force, without passwords.
                type: object
                additionalProperties:
                  type: string
              schema:
                description: The FirmwareSchema that the spec is checked against.
                type: object
                properties:
                  name:
                    description: Name of the FirmwareSchema.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                required:
                - name
                - namespace
              conditions:
                description: ChangeDetected and Valid.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, as one CamelCase word for programs.
                      type: string
                      minLength: 1
                      maxLength: 1024
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                    message:
                      description: Why, for people. May be empty.
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The `metadata.generation` that was judged.
                      type: integer
                      minimum: 0
                      format: int64
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              lastUpdated:
                description: When the status last changed.
                type: string
                format: date-time
            required:
            - settings
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostupdatepolicies.metal3.io
  labels:
    app.kubernetes.io/name: metalshard
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: metal3.io
  names:
    kind: HostUpdatePolicy
    listKind: HostUpdatePolicyList
    plural: hostupdatepolicies
    singular: hostupdatepolicy
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: Lets the host of the same name take firmware changes while it is deployed.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: When each kind of change is applied.
            type: object
            properties:
              firmwareSettings:
                description: With onReboot, a deployed host takes new BIOS settings at its next reboot. Otherwise they wait
                  for preparing.
                type: string
                enum:
                - onPreparing
                - onReboot
              firmwareUpdates:
                description: With onReboot, a deployed host is flashed at its next reboot. Otherwise updates wait for preparing.
                type: string
                enum:
                - onPreparing
                - onReboot
          status:
            description: Always empty.
            type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: preprovisioningimages.metal3.io
  labels:
    app.kubernetes.io/name: metalshard
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: metal3.io
  names:
    kind: PreprovisioningImage
    listKind: PreprovisioningImageList
    plural: preprovisioningimages
    singular: preprovisioningimage
    shortNames:
    - ppimg
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Ready
      jsonPath: .status.conditions[?(@.type=='Ready')].status
      description: Whether it can be booted
      type: string
    - name: Reason
      jsonPath: .status.conditions[?(@.type=='Ready')].reason
      description: Why, or why not
      type: string
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Asks an image builder for the agent image of the host of the same name.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The image that the host needs.
            type: object
            properties:
              architecture:
                description: The instruction set to build for.
                type: string
              acceptFormats:
                description: The formats that the host's driver can boot.
                type: array
                items:
                  type: string
                  enum:
                  - iso
                  - initrd
              networkDataName:
                description: Secret with the network configuration to build in.
                type: string
          status:
            description: The builder's answer.
            type: object
            properties:
              imageUrl:
                description: Where the ISO or initrd is served.
                type: string
              kernelUrl:
                description: Where the kernel for an initrd is served.
                type: string
              extraKernelParams:
                description: More kernel arguments for an initrd.
                type: string
              format:
                description: The format that was built.
                type: string
                enum:
                - iso
                - initrd
              architecture:
                description: The instruction set that it was built for.
                type: string
              networkData:
                description: The network configuration that was built in.
                type: object
                properties:
                  name:
                    description: Name of the Secret.
                    type: string
                  version:
                    description: Its resourceVersion.
                    type: string
              conditions:
                description: Ready and Error.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, as one CamelCase word for programs.
                      type: string
                      minLength: 1
                      maxLength: 1024
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                    message:
                      description: Why, for people. May be empty.
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The `metadata.generation` that was judged.
                      type: integer
                      minimum: 0
                      format: int64
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
