# Ships the logs of every pod to Elasticsearch or OpenSearch. Set the image and the url; docs/production.md has the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: keelson
  labels:
    # The stricter levels forbid hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
---
# This becomes etc/. A change is live once the kubelet has passed it on, with no restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: keelson
  namespace: keelson
data:
  file.tail-pods.cfg: |
    path = /var/log/pods/*/*/*.log
    # What Keelson logs about a record must not come back as a record.
    exclude = /var/log/pods/${env:POD_NAMESPACE}_${env:POD_NAME}_*/**
    container = true
    via = node
    to = search
  route.edit-node.cfg: |
    set.logSource.k8s.node = ${env:NODE_NAME}
  elasticsearch.output-search.cfg: |
    url = https://search.example.com:9200
    username = keelson
    password = ${file:/run/secrets/keelson/password}
  metrics.cfg: |
    host = ${env:POD_IP}
    port = 9464
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: keelson
  namespace: keelson
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: keelson
  updateStrategy:
    type: RollingUpdate
    # Only one pod of a node can hold the lock on data/.
    rollingUpdate: { maxUnavailable: 1, maxSurge: 0 }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: keelson
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '9464'
    spec:
      automountServiceAccountToken: false
      # A stop takes a second or so. It may take this long if a route is slow.
      terminationGracePeriodSeconds: 90
      tolerations:
        - operator: Exists
      containers:
        - name: keelson
          image: keelson:latest
          env:
            - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /health/live, port: metrics }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /health/live, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /health/ready, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            # Pod logs belong to root, some with mode 0600, and so does a new hostPath folder. Being their owner is all
            # that this grants: the process has no capabilities.
            runAsUser: 0
            runAsGroup: 0
            capabilities: { drop: [ALL] }
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            # No subPath here: Kubernetes never updates a file that is mounted with one.
            - { name: etc, mountPath: /var/lib/keelson/etc, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/keelson, readOnly: true }
            - { name: pods, mountPath: /var/log/pods, readOnly: true }
            - { name: data, mountPath: /var/lib/keelson/data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: etc, configMap: { name: keelson } }
        - { name: secrets, secret: { secretName: keelson, defaultMode: 256 } } # 0400
        - { name: pods, hostPath: { path: /var/log/pods, type: Directory } }
        # Checkpoints and backlogs stay on the node, so the next pod goes on where this one ended.
        - { name: data, hostPath: { path: /var/lib/keelson-pods, type: DirectoryOrCreate } }
        - { name: tmp, emptyDir: {} }
