apiVersion: v1
kind: ConfigMap
metadata: { name: mycel }
data:
  MYCEL_DATA: /data/node
  MYCEL_LOG__FORMAT: json
  MYCEL_WEB__URL: https://search.example.org
  MYCEL_WEB__TRUSTED_PROXIES: "1"
  MYCEL_WEB__WORKERS: "2"
  MYCEL_INDEX__WORKERS: "2"
---
# The node's folder. Its file system must honour flock across machines, as NFS 4 and CephFS do.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: mycel }
spec:
  accessModes: [ReadWriteMany]
  resources: { requests: { storage: 200Gi } }
