apiVersion: apps/v1
kind: Deployment
metadata:
  name: telesymd
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: telesymd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: telesymd}
    spec:
      automountServiceAccountToken: false
      # Otherwise the service would set variables that start as the daemon's own do.
      enableServiceLinks: false
      # Longer than the pause before SIGTERM and the drain together.
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: telesymd}
      containers:
        - name: telesymd
          image: telesym
          args:
            - --tokens=/secrets/tokens/tokens
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            - --log-format=json
            # The default follows the node's cores. The memory limit covers these three.
            - --workers=2
            - --worker-memory=4GiB
            - --cache-size=2GiB
            - --disk-cache-size=20GiB
          envFrom:
            - configMapRef: {name: telesymd}
          env:
            - {name: AWS_SHARED_CREDENTIALS_FILE, value: /secrets/s3/credentials}
          ports:
            - {name: grpc, containerPort: 7433}
            - {name: https, containerPort: 7434}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # The pod leaves the service before it starts to refuse calls.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 4Gi, ephemeral-storage: 40Gi}
            limits: {memory: 12Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/telesym}
            - {name: tmp, mountPath: /tmp}
            - {name: tokens, mountPath: /secrets/tokens, readOnly: true}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: s3, mountPath: /secrets/s3, readOnly: true}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: tokens, secret: {secretName: telesymd-tokens}}
        - {name: tls, secret: {secretName: telesymd-tls}}
        - {name: s3, secret: {secretName: telesymd-s3}}
---
apiVersion: v1
kind: Service
metadata:
  name: telesymd
spec:
  selector: {app.kubernetes.io/name: telesymd}
  ports:
    - {name: grpc, port: 7433, targetPort: grpc}
    - {name: https, port: 7434, targetPort: https}
---
# Its name resolves to every replica, ready or not, which is how Prometheus finds them.
apiVersion: v1
kind: Service
metadata:
  name: telesymd-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: telesymd}
  ports:
    - {name: https, port: 7434, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: telesymd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: telesymd}
