apiVersion: v1
kind: Service
metadata: { name: mycel-web }
spec:
  selector: { app: mycel-web }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: { name: mycel }
spec:
  tls: [{ hosts: [search.example.org], secretName: mycel-tls }]
  rules:
    - host: search.example.org
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: { service: { name: mycel-web, port: { name: http } } }
