name: acm-certificate
runtime: yaml
description: Stores a certificate's ARN only once AWS has issued it. The package `aws` is Terraform's, through the bridge.
resources:
  certificate:
    type: aws:AcmCertificate
    properties: {domainName: shop.example.com, validationMethod: DNS}
  issued:
    type: ready:Until
    properties:
      function: aws:index/getAcmCertificate:getAcmCertificate
      args:
        domain: ${certificate.domainName}
        statuses: [PENDING_VALIDATION, ISSUED, FAILED]
      via: ${certificate}
      readyConditions: [{status: ISSUED}]
      failConditions: [{status: FAILED}]
      reveal: [arn]
  parameter:
    type: aws:SsmParameter
    properties:
      name: /shop/certificate
      type: String
      insecureValue: ${issued.revealed.arn}
outputs:
  arn: ${issued.revealed.arn}
