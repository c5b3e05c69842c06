apiVersion: v1
kind: Namespace
metadata:
  name: telesym
  labels:
    # Only the agent needs this.
    pod-security.kubernetes.io/enforce: privileged
