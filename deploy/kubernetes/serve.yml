apiVersion: apps/v1
kind: Deployment
metadata:
  name: trackrecord-serve
spec:
  replicas: 1
  selector:
    matchLabels: &labels {app.kubernetes.io/name: trackrecord, app.kubernetes.io/component: serve}
  template:
    metadata:
      labels: *labels
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8067"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: serve
          image: trackrecord
          args: [serve, --host, 0.0.0.0, --config, /etc/trackrecord/trackrecord.toml]
          envFrom:
            - secretRef: {name: trackrecord, optional: true}
          ports:
            - {name: http, containerPort: 8067}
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
apiVersion: v1
kind: Service
metadata:
  name: trackrecord
spec:
  selector: {app.kubernetes.io/name: trackrecord, app.kubernetes.io/component: serve}
  ports:
    - {name: http, port: 8067, targetPort: http}
