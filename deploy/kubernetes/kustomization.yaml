apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yml, serve.yml]
images:
  - {name: trackrecord, newName: trackrecord, newTag: 0.1.0}
# Its name gets a hash, so a change of the settings restarts the pods.
configMapGenerator:
  - name: trackrecord
    files: [trackrecord.toml]
