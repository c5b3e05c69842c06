# Set the image and the store, fill secrets/ as docs/deploy.md says, and `kubectl apply -k` this.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: telesym
resources: [namespace.yaml, server.yaml, agent.yaml]

images:
  - name: telesym
    newName: registry.invalid/telesym
    newTag: 0.1.0

# A generated name has a hash of the content, so a change restarts the pods that use it.
configMapGenerator:
  - name: telesymd
    literals:
      - TELESYMD_STORE=s3://BUCKET/PREFIX
      - TELESYMD_S3_REGION=eu-west-1
secretGenerator:
  - name: telesymd-tokens
    files: [secrets/tokens]
  - name: telesymd-tls
    type: kubernetes.io/tls
    files: [secrets/tls.crt, secrets/tls.key]
  - name: telesymd-s3
    files: [secrets/credentials]
  - name: telesym-agent
    files: [secrets/agent.token, secrets/ca.crt]
