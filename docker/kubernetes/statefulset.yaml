# Replicas over the same read-only files give the same batches, so a trainer may use any of them.
# Needs the claim varibatch-data and the secret varibatch-tokens; see docs/deployment.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: varibatch
spec:
  replicas: 3
  serviceName: varibatch-replicas
  podManagementPolicy: Parallel
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      # A service named varibatch would otherwise set VARIBATCH_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: varibatch
          args:
            - --config=/etc/varibatch/config/datasets.json
            - --access-tokens=/etc/varibatch/tokens/tokens
            - --threads=4
            - --max-cache-size=16GiB
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {memory: 8Gi}
          # The port opens once the datasets have been read. This allows ten minutes.
          startupProbe:
            grpc: {port: 50051}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            grpc: {port: 50051}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: {port: 50051}
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
            - {name: config, mountPath: /etc/varibatch/config, readOnly: true}
            - {name: tokens, mountPath: /etc/varibatch/tokens, readOnly: true}
            - {name: state, mountPath: /var/lib/varibatch}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: varibatch-data, readOnly: true}
        - name: config
          configMap: {name: varibatch}
        - name: tokens
          secret: {secretName: varibatch-tokens}
  # Each replica's own: a copy of the datasets, and up to 16 GiB each of structures and of signals.
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: varibatch
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: varibatch
