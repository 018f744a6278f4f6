apiVersion: apps/v1
kind: Deployment
metadata: { name: mycel-crawler }
spec:
  strategy: { type: RollingUpdate, rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } }
  selector: { matchLabels: { app: mycel-crawler } }
  template:
    metadata: { labels: { app: mycel-crawler } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: mycel } }
        - { name: tmp, emptyDir: {} }
      containers:
        - name: crawler
          image: mycel
          args: [service, crawler]
          envFrom: [{ configMapRef: { name: mycel } }, { secretRef: { name: mycel } }]
          volumeMounts: [{ name: data, mountPath: /data }, { name: tmp, mountPath: /tmp }]
          resources: { requests: { cpu: 500m, memory: 256Mi }, limits: { memory: 1Gi } }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: mycel-crawler }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: mycel-crawler }
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: 80 } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: mycel-crawler }
spec:
  maxUnavailable: 1
  selector: { matchLabels: { app: mycel-crawler } }
