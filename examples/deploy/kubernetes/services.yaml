apiVersion: v1
kind: Service
metadata:
  name: poolgate
spec:
  selector: {app: poolgate}
  ports:
    - {name: http, port: 80, targetPort: http}
---
# Headless, so that its name gives the gateway the address of each of your API's
# pods. Change the selector and the port to theirs.
apiVersion: v1
kind: Service
metadata:
  name: api-nodes
spec:
  clusterIP: None
  selector: {app: api}
  ports:
    - {name: http, port: 3000}
