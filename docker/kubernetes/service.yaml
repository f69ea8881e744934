# A job's ranks must all reach one replica, and they come from many addresses. So varibatch:50051
# is the first replica alone.
apiVersion: v1
kind: Service
metadata:
  name: varibatch
spec:
  selector:
    statefulset.kubernetes.io/pod-name: varibatch-0
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
---
# Names each replica, as varibatch-N.varibatch-replicas, for clients that fail over between them.
apiVersion: v1
kind: Service
metadata:
  name: varibatch-replicas
spec:
  clusterIP: None
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
