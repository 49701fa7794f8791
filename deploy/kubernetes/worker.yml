apiVersion: apps/v1
kind: Deployment
metadata:
  name: trackrecord-worker
spec:
  replicas: 2
  selector:
    matchLabels: &labels {app.kubernetes.io/name: trackrecord, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: *labels
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8066"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Time for the last checkpoint.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: trackrecord
          args: [worker, --host, 0.0.0.0, --config, /etc/trackrecord/trackrecord.toml]
          envFrom:
            - secretRef: {name: trackrecord, optional: true}
          ports:
            - {name: http, containerPort: 8066}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/trackrecord, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: trackrecord}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trackrecord-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: trackrecord, app.kubernetes.io/component: worker}
