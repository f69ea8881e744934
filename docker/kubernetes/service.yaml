# Trainers connect to varibatch:50051. A stream whose replica goes away resumes on another.
apiVersion: v1
kind: Service
metadata:
  name: varibatch
spec:
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
