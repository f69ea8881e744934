# kubectl apply -k docker/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - service.yaml
labels:
  - pairs:
      app.kubernetes.io/name: varibatch
    includeSelectors: true
# A change to the file rolls the replicas.
configMapGenerator:
  - name: varibatch
    files: [datasets.json]
# Point this at the registry to which you pushed the image.
images:
  - name: varibatch
    newName: registry.example.com/varibatch
    newTag: 0.2.0
