# One run on Kubernetes, with KubeRay 1.6 or later: `kubectl apply -f deploy/rayjob.yaml`.
# Set the image (see the Dockerfile), the entrypoint and the MLflow server. See docs/deploying.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sparring
spec:
  entrypoint: >-
    sparring train env=mpe/simple_spread-v4 resources.runners=64 resources.learners=1
    stop.steps=10000000 output=s3://my-bucket/spread
  runtimeEnvYAML: |
    env_vars: {MLFLOW_TRACKING_URI: "http://mlflow:5000"}
  backoffLimit: 3 # a retry goes on from the checkpoint in `output`
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token} # KubeRay makes a Secret, and gives it to every pod
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          # Every pod needs the bucket: bind this account to a role that may use it.
          serviceAccountName: &account default
          containers:
            - name: head
              image: &image my-registry/sparring:0.1.0
              resources:
                limits: {cpu: "8", memory: 32Gi}
    workerGroupSpecs:
      - groupName: runners
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: *account
            containers:
              - name: runners
                image: *image
                resources:
                  limits: {cpu: "16", memory: 32Gi}
      # Keep this group off spot nodes. To learn on a GPU, add `nvidia.com/gpu: "1"` to its limits.
      - groupName: learner
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams: {num-cpus: "0", resources: '"{\"learner\": 1}"'}
        template:
          spec:
            serviceAccountName: *account
            containers:
              - name: learner
                image: *image
                resources:
                  limits: {cpu: "8", memory: 32Gi}
