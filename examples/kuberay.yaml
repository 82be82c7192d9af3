# 10,000 cameras on 80 GPUs. docs/scaling.md tells what it needs.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: cudavision
spec:
  # --workers makes it wait for GPUs whose pods are not up yet.
  entrypoint: >-
    cudavision fleet /cameras/cameras.csv --out /shared/results
    --chain "cudadetect model=/shared/detector.pt precision=fp16 ! cudatrack ! cudazones"
    --types event,status --send mqtt://fleet@broker/cameras/{name} --password-file /cameras/password
    --address auto --device cuda --workers 80 --cameras-per-worker 144
  # If the command or the head fails, KubeRay starts a new cluster.
  backoffLimit: 100
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
        disable-usage-stats: "true"
      template:
        spec:
          containers:
            - name: head
              image: your-cudavision-image
              resources:
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts:
                - {name: shared, mountPath: /shared}
                - {name: cameras, mountPath: /cameras, readOnly: true}
          volumes:
            - {name: shared, persistentVolumeClaim: {claimName: cudavision}}
            - {name: cameras, secret: {secretName: cameras}}
    workerGroupSpecs:
      - groupName: gpus
        replicas: 80
        minReplicas: 80
        maxReplicas: 80
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: your-cudavision-image
                env:
                  # Without `video`, the container has no NVDEC.
                  - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,video,utility"}
                resources:
                  # The memory is a guess.
                  limits: {nvidia.com/gpu: "1", cpu: "8", memory: 32Gi}
                volumeMounts:
                  - {name: shared, mountPath: /shared}
                  - {name: cameras, mountPath: /cameras, readOnly: true}
            volumes:
              - {name: shared, persistentVolumeClaim: {claimName: cudavision}}
              - {name: cameras, secret: {secretName: cameras}}
