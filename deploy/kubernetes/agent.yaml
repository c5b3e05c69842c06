# Profiles every node, into its /var/lib/telesym-agent.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: telesym-agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: telesym-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: telesym-agent}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Processes outside the agent's PID namespace would have no names and no modules.
      hostPID: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {operator: Exists, effect: NoSchedule}
      securityContext: {runAsUser: 0, runAsGroup: 0}
      containers:
        - name: agent
          image: telesym
          command: [telesym-agent, record]
          args: [--all, --interval=1m, --frequency=19, --output=/profiles, --upload]
          env:
            - {name: TELESYM_SERVER, value: "telesymd.telesym.svc:7433"}
            - {name: TELESYM_TOKEN_FILE, value: /secrets/agent.token}
            - {name: TELESYM_TLS_CA, value: /secrets/ca.crt}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            # The runtimes' default profiles keep a container from reading the node's processes.
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: profiles, mountPath: /profiles}
            - {name: tmp, mountPath: /tmp}
            - {name: access, mountPath: /secrets, readOnly: true}
        # The agent deletes no profiles.
        - name: prune
          image: telesym
          command:
            - sh
            - -c
            - |
              trap exit TERM
              while find /profiles -name 'profile-*.pb.gz' -mmin +1440 -delete; do
                sleep 600 & wait
              done
          resources:
            requests: {cpu: 1m, memory: 8Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: profiles, mountPath: /profiles}
      volumes:
        - {name: profiles, hostPath: {path: /var/lib/telesym-agent, type: DirectoryOrCreate}}
        - {name: tmp, emptyDir: {}}
        - {name: access, secret: {secretName: telesym-agent}}
